# Debian's Python is the one that has Debian's pytest.
PYTHON := /usr/bin/python3
RUN_PYTHON = FLIGHTPT_BUILD=$(BUILD) $(PYTHON)
JOBS ?= $(shell nproc)
PARALLEL_MAKE = $(MAKE) --no-print-directory --silent --jobs=$(JOBS)

.PHONY: packages format lint tidy

packages:
	@tools/install-packages $(PACKAGE_GROUPS)

SOURCE_FOLDERS := $(wildcard bpf bundle recorder decoder tools tests)
C_FILES = $(shell find $(SOURCE_FOLDERS) -name '*.[ch]' -o -name '*.cc')
SHELL_FILES = $(shell grep -rlIE -m1 '^.!/.*\b(ba)?sh$$' --exclude='*.py' .ci $(SOURCE_FOLDERS))

format:
	clang-format-22 -i $(C_FILES)
	$(PYTHON) -m black --quiet tools tests

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --engine-strict --ignore-scripts --no-audit --no-fund

lint: node_modules/.package-lock.json
	@clang-format-22 --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	node_modules/.bin/eslint decoder tests
	$(PYTHON) -m black --quiet --check --diff tools tests
	$(PYTHON) -m flake8 tools tests
	$(PYTHON) -m mypy tools
	+@$(PARALLEL_MAKE) all
	+@$(PARALLEL_MAKE) --keep-going --output-sync tidy

tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

TIDY_FLAGS = $(PROJECT_CPPFLAGS) -std=gnu23
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = -std=gnu23 -target bpf -D__TARGET_ARCH_x86 -I. -I$(BUILD) -I/usr/include/x86_64-linux-gnu
$(BUILD)/tidy/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	clang-tidy-22 --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@clang-22 $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@touch $@

-include $(shell find $(BUILD)/tidy -name '*.d' 2>/dev/null)
