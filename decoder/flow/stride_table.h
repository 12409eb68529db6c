/* The paths that the walker has taken, each reduced to its effect. One thread per table. */
#pragma once

#include "decoder/flow/tape.h"

/* 16 bytes, since the table's size in the caches decides how fast the walker is. */
struct stride {
	uint32_t key; /* never 0 */
	uint32_t next_key; /* without a node if it pops, or needs a TIP */
	uint64_t effect;
};

/* An effect is a tally whose unused bits hold the node that is pushed, a flag, and the change of depth. */
#define EFFECT_TALLY_MASK tally_of(0x7ff, 0x3f)
#define EFFECT_PUSH_SHIFT 11
#define EFFECT_TIP_BIT 55
#define EFFECT_DEPTH_SHIFT 56

static inline int64_t stride_depth_change(const struct stride *stride)
{
	return (int64_t)stride->effect >> EFFECT_DEPTH_SHIFT;
}

/* Linear probing. */
struct stride_table {
	struct stride *slots;
	size_t mask; /* the number of slots, less one */
	size_t count;
};

void stride_table_init(struct stride_table *table);
void stride_table_clear(struct stride_table *table);
void stride_table_add(struct stride_table *table, uint32_t key, const struct path *path);

static inline struct stride *stride_home(struct stride_table table, uint32_t key)
{
	return &table.slots[key * 0x9e3779b97f4a7c15 >> 40 & table.mask];
}

/* Moves a stride to its home slot, so that those in use are found at the first try. False if there is none.
 */
bool stride_table_bring_home(struct stride_table table, uint32_t key);
