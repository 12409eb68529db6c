/* The walker's inner loop: TNT, TIP and timing packets, for as long as every path and target is cached. */
#pragma once

#include "decoder/flow/builder.h"

/* The hardware keeps 64 calls and compresses no return beyond them, so a larger ring behaves the same. */
#define RETURN_RING 256

struct return_stack {
	/* A stride pushes four entries at once and keeps those it needs, hence the slack. */
	uint32_t nodes[RETURN_RING + 4];
	uint32_t placements[RETURN_RING + 4];
	uint32_t depth;
	uint32_t trusted_from; /* the entries below were pushed in another address space */
};

/* Makes room for a path's pushes by forgetting the oldest calls. */
void return_stack_make_room(struct return_stack *stack);

/* A path, reduced to its effect. */
struct stride {
	uint32_t key;
	uint32_t next_key; /* without a node if it pops, or needs a TIP */
	uint64_t tally;
	uint32_t pushes[PATH_MAX_PUSHES];
	uint8_t push_count;
	bool pops;
	bool needs_tip;
} __attribute__((aligned(32)));

/* Open addressing. No stride has the key 0. */
struct stride_table {
	struct stride *slots;
	uint32_t bits, count;
};

void stride_table_init(struct stride_table *table);
void stride_table_clear(struct stride_table *table);
void stride_table_add(struct stride_table *table, uint32_t key, const struct path *path);

/*
 * Runs from builder->position, and leaves it at the first node that it could not pass. Returns the TNT bits
 * that it had read and not used, or PATH_TO_TIP.
 */
uint32_t strides_run(const struct stride_table *table, struct return_stack *stack, struct builder *builder);
