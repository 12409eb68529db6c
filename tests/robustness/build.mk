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
	+@$(MAKE) BUILD=$(BUILD)/tsan SANITIZE=thread CFLAGS='-O1 -g1' decoder $(BUILD)/tsan/flightpt-rec

ifeq ($(SANITIZE),thread)
WRAPPED := g_array_unref g_mutex_lock g_mutex_trylock g_mutex_unlock g_cond_wait g_cond_wait_until \
	g_once_init_enter g_once_init_leave g_async_queue_push g_async_queue_pop g_async_queue_try_pop \
	g_async_queue_timeout_pop g_atomic_rc_box_release g_atomic_rc_box_release_full
$(BUILD)/flightpt $(BUILD)/flightpt-rec: $(call objects,tests/robustness/glib_order.c)
$(BUILD)/flightpt $(BUILD)/flightpt-rec: LDFLAGS += $(WRAPPED:%=-Wl,--wrap=%) \
	-Wl,--export-dynamic-symbol=__tsan_default_suppressions
endif
