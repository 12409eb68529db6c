/* Recognises interrupts and exceptions, which QEMU does not report, by the handler that starts to run. */
#pragma once

#include <stdint.h>

#include "tools/vm/plugin/guest.h"

enum {
	NOT_A_HANDLER = -1
};

struct interrupt_frame {
	uint64_t rip;
	uint64_t cs;
	uint64_t rflags;
	uint64_t rsp;
};

/* Reads the guest's descriptor table, once. Call it before the others, when the kernel has booted. */
void interrupts_find_handlers(const struct guest_cpu *cpu);

/* The vector whose handler starts at `address`, or NOT_A_HANDLER. */
int interrupt_vector(uint64_t address);

/* Whether the instruction at the saved RIP raised the interrupt, and so has not completed. */
bool interrupt_is_fault(int vector);

/* `rsp` is the stack pointer at the handler's first instruction. */
struct interrupt_frame interrupt_read_frame(const struct guest_cpu *cpu, int vector, uint64_t rsp);
