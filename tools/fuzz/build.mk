# The fuzzers need clang, and code that was built for them: `make fuzz` makes both in a folder of its own.
FUZZERS := $(patsubst tools/fuzz/targets/%.c,$(BUILD)/fuzz/%,$(wildcard tools/fuzz/targets/*.c))
# The check that is left out objects to NULL + 0, which is the end of any empty array.
ASAN_SETTINGS = BUILD=$(BUILD)/asan CC=clang-22 SANITIZE=address,undefined \
	CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow -w'
FUZZ_SECONDS ?= 600

$(BUILD)/fuzz/%: $(BUILD)/obj/tools/fuzz/targets/%.o $(call objects,tools/fuzz/*.c) $(BUNDLE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(LIBRARY_LIBS) $(RECORDER_LIBS) $(BUNDLE_LIBS) -o $@

$(addprefix $(BUILD)/fuzz/,trace import): $(LIBRARY_OBJECTS)
$(BUILD)/fuzz/trace: $(filter-out %/main.o,$(call objects,decoder/cli/*.c))
$(BUILD)/fuzz/jitdump: $(call objects,recorder/jitdump.c)
$(BUILD)/fuzz/config: $(call objects,$(addprefix recorder/,options.c config.c cpus.c kernel_file.c trigger.c))

.PHONY: fuzz fuzzers
fuzzers: $(FUZZERS)

fuzz: packages
	+@$(PARALLEL_MAKE) decoder
	+@$(PARALLEL_MAKE) $(ASAN_SETTINGS) fuzzers
	@$(RUN_PYTHON) -m tools.fuzz --seconds $(FUZZ_SECONDS) $(TARGETS)
