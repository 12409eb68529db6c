# docs/testing.md says how to add a test. A folder of tests may extend these rules in its own build.mk.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT_OBJECTS := $(call objects,tests/unit/support/*.c)

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT_OBJECTS) $(LIBRARY_OBJECTS) $(BUNDLE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(UNIT_LIBS) $(LIBRARY_LIBS) $(BUNDLE_LIBS) -o $@

# The programs that tests record. They are the input, not the product, so they are never sanitized.
PROGRAMS := $(BUILD)/tests/programs
PROGRAM_SOURCES := $(wildcard tests/programs/*.c tests/programs/*.cc)
TEST_PROGRAMS := $(patsubst $(PROGRAMS)/lib%,$(PROGRAMS)/lib%.so,$(addprefix $(BUILD)/,$(basename $(PROGRAM_SOURCES))))
PROGRAM_HEADERS := $(wildcard tests/programs/*.h)

# $(call program_rule,TARGET,SOURCE,COMPILER AND FLAGS)
define program_rule
$(PROGRAMS)/$(1): tests/programs/$(2) $(PROGRAM_HEADERS)
	@mkdir -p $$(@D)
	$(3) -I. -D_GNU_SOURCE -g -Wall -Wextra -Werror -pthread -Wl,--build-id $$< $$(PROGRAM_FLAGS) -o $$@
endef
$(eval $(call program_rule,%,%.c,$(CC) -O2))
$(eval $(call program_rule,%,%.cc,$(CXX) -std=gnu++23 -O2))
$(eval $(call program_rule,%-O0,%.c,$(CC) -O0))
$(eval $(call program_rule,%-O0,%.cc,$(CXX) -std=gnu++23 -O0))
$(eval $(call program_rule,%.so,%.c,$(CC) -O2 -shared -fPIC))

$(PROGRAMS)/deterministic: PROGRAM_FLAGS := -static -nostdlib -fno-stack-protector

include $(wildcard tests/*/build.mk)

# Each may run a virtual machine with several CPUs.
TEST_JOBS ?= 2

.PHONY: test test-build
test-build: all vm $(BUILD)/tools/single-step $(UNIT_TESTS) $(TEST_PROGRAMS)

test: packages
	+@$(PARALLEL_MAKE) test-build
	@$(RUN_PYTHON) -m pytest --numprocesses=$(TEST_JOBS) --dist=loadgroup $(TESTS)
