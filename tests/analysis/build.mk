$(PROGRAMS)/crashing: PROGRAM_FLAGS := -fstack-protector-explicit
$(PROGRAMS)/odd_returns: PROGRAM_FLAGS := -mindirect-branch=thunk -mfunction-return=thunk -fcf-protection=none
