# The same tricks with retpolines and return thunks, shared and in line; and with nothing to tell functions by.
TRICK_FLAGS_thunks := -mindirect-branch=thunk -mfunction-return=thunk -fcf-protection=none
TRICK_FLAGS_inline := -mindirect-branch=thunk-inline -mfunction-return=thunk-inline -fcf-protection=none
TRICK_FLAGS_bare := -static -s -fno-asynchronous-unwind-tables
TRICK_BUILDS := thunks inline bare

$(foreach build,$(TRICK_BUILDS),$(eval $(call program_rule,%-$(build),%.c,$(CC) -O2 $(TRICK_FLAGS_$(build)))))
$(PROGRAMS)/stack-tricks $(PROGRAMS)/stack-tricks-%: PROGRAM_FLAGS := -Wl,-z,lazy
TEST_PROGRAMS += $(addprefix $(PROGRAMS)/stack-tricks-,O0 $(TRICK_BUILDS)) $(PROGRAMS)/stack-throws-O0

test-build: $(BUILD)/bench/multiply
