# The virtual PT machine. Its parts run inside QEMU or the guest, so they are never sanitized.
VM_COMPILE = $(CC) $(PROJECT_CPPFLAGS) -std=gnu23 -Wall -Wextra -Werror -O2 -g

.PHONY: vm
vm: $(BUILD)/vm/intel-pt.so $(BUILD)/vm/pt-overflow $(BUILD)/vm/tsc-khz

$(BUILD)/vm/intel-pt.so: $(wildcard tools/vm/plugin/*.[ch])
	@mkdir -p $(@D)
	$(VM_COMPILE) -flto -fPIC -fvisibility=hidden -shared $(filter %.c,$^) -lglib-2.0 -o $@

$(BUILD)/vm/pt-overflow: tools/vm/guest/pt-overflow.c tools/vm/plugin/cpuid.h
$(BUILD)/vm/tsc-khz: tools/vm/host/tsc-khz.c
$(BUILD)/vm/pt-overflow $(BUILD)/vm/tsc-khz:
	@mkdir -p $(@D)
	$(VM_COMPILE) $< -o $@
