/* The walker's inner loop: TNT, TIP and timing packets, for as long as every path and target is cached. */
#pragma once

#include "decoder/flow/builder.h"
#include "decoder/flow/stride_table.h"

/* The loop must find this just past a unit's packets. */
#define STRIDE_FENCE 0x02

/* The hardware keeps 64 calls and compresses no return beyond them, so a larger stack behaves the same. */
#define RETURN_STACK_KEPT 64
#define RETURN_STACK_SIZE 256

struct return_stack {
	uint64_t places[RETURN_STACK_SIZE +
			2]; /* from 1; the loop reads and writes next to the top regardless */
	uint32_t depth;
	uint32_t trusted_from; /* the entries up to this were pushed in another address space */
};

/*
 * Runs from builder->position, and leaves it at the first node that it could not pass. Returns the TNT bits
 * that it had read and not used, or PATH_TO_TIP.
 */
uint32_t strides_run(const struct stride_table *table, struct return_stack *stack, struct builder *builder);
