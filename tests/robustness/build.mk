# Two more builds, for test_sanitizers.py.
.PHONY: asan-build tsan-build sanitized-tests

ifndef SANITIZE
test-build: asan-build tsan-build
endif

# The programs that are recorded must be those of gcc.
asan-build: $(PROGRAMS)/named $(PROGRAMS)/named-cxx
	@mkdir -p $(BUILD)/asan/tests && ln -sfT $(abspath $(PROGRAMS)) $(BUILD)/asan/tests/programs
	+@$(MAKE) $(ASAN_SETTINGS) sanitized-tests

sanitized-tests: decoder $(BUILD)/flightpt-rec $(BUILD)/tools/single-step $(UNIT_TESTS) fuzzers

tsan-build:
	+@$(MAKE) BUILD=$(BUILD)/tsan SANITIZE=thread CFLAGS='-O1 -g1' decoder

ifeq ($(SANITIZE),thread)
WRAPPED := g_array_unref g_mutex_lock g_mutex_unlock g_cond_wait g_once_init_enter g_once_init_leave
$(BUILD)/flightpt: $(call objects,tests/robustness/glib_order.c)
$(BUILD)/flightpt: LDFLAGS += $(WRAPPED:%=-Wl,--wrap=%)
endif
