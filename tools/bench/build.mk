BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,cursor drain libipt-blocks multiply)

$(BUILD)/bench/%: $(BUILD)/obj/tools/bench/native/%.o $(BUILD)/obj/tools/bench/native/support.o $(BUNDLE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lipt $(RECORDER_LIBS) $(BUNDLE_LIBS) -o $@

$(BUILD)/bench/cursor: $(BUILD)/obj/tools/bench/native/cursor.o $(BUILD)/libflightpt.a
	@mkdir -p $(@D)
	$(LINK) $^ $(PUBLIC_LIBS) -o $@

$(BUILD)/bench/drain: $(RECORDER_OBJECTS)
$(BUILD)/bench/multiply: $(call objects,decoder/formats/draft.c decoder/formats/spool.c)

.PHONY: bench bench-build
bench-build: all vm $(BENCH_PROGRAMS)

bench: packages
	+@$(PARALLEL_MAKE) bench-build
	@$(RUN_PYTHON) -m tools.bench $(ROWS)
