/*
 * Follows one CPU from block to block, and reports its branches as the hardware would.
 *
 * Where a branch went is known only when the next block starts, so each block is settled then.
 */
#pragma once

#include <stdint.h>

#include "tools/vm/plugin/guest.h"
#include "tools/vm/plugin/instruction.h"
#include "tools/vm/plugin/packets.h"

enum {
	RETURN_STACK_DEPTH = 64,
	VECTOR_NOT_LOOKED_UP = -2,
};

/* Instructions that QEMU translated together; only the last can branch. Shared by all CPUs. */
struct block {
	uint64_t start_ip;
	uint64_t last_ip;
	uint64_t end_ip;
	enum instruction_kind last_kind;
	_Atomic int vector;
};

struct tracer {
	struct guest_cpu cpu;
	struct packets packets;
	bool enabled;
	/* Whether the CPU is at a privilege level that is traced, and if so in which mode. */
	bool traced;
	enum execution_mode mode;

	/* The block whose last instruction has begun but is not yet settled. INSTRUCTION_OTHER if none. */
	struct block unsettled;
	uint64_t interrupted_handler_ip;

	uint64_t return_stack[RETURN_STACK_DEPTH];
	unsigned int return_top;
	unsigned int return_depth;

	uint32_t blocks_since_overflow;
	uint32_t blocks_left_to_lose;
};

/* Both take the place of the WRMSR that changed TraceEn. */
void tracer_enable(struct tracer *tracer, uint64_t control, uint64_t next_ip);
void tracer_disable(struct tracer *tracer, uint64_t ip);

/* Only while enabled. */
void tracer_enter_block(struct tracer *tracer, struct block *block);
void tracer_reach_last_instruction(struct tracer *tracer, const struct block *block);

/* Makes every CPU overflow after each `blocks` traced blocks; 0 ends that. */
void tracers_overflow_every(uint32_t blocks);
