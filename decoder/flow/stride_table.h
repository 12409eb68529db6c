/* The paths that the walker has taken, each reduced to its effect. One thread per table. */
#pragma once

#include "decoder/flow/path.h"

/* The bits above these are the change in the return stack's depth. */
enum stride_move {
	STRIDE_POPS = 1,
	STRIDE_GOES_ON = 2, /* the packet is not used up */
	STRIDE_ARRIVES = 4, /* where a TIP says */
};
#define STRIDE_DEPTH_SHIFT 3

/* 16 bytes, since the table's size in the caches decides how fast the walker is. */
struct stride {
	uint32_t key; /* never 0 */
	uint32_t
		next_key; /* without a node if it pops or needs a TIP, and without a code unless it goes on */
	uint32_t pushed_key; /* of NODE_NOWHERE if it pushes nothing */
	uint16_t insns;
	uint8_t calls;
	int8_t moves;
};

struct stride stride_of(uint32_t key, const struct path *path);

static inline int64_t stride_depth_change(const struct stride *stride)
{
	return (int64_t)stride->moves >> STRIDE_DEPTH_SHIFT;
}

/* A row is a cache line. A busy node fills the rows around its keys, so each probe leaps past them. */
#define STRIDE_ROW_SLOTS 4
#define STRIDE_PROBE_BYTES (((1U << PATH_CODE_BITS) + STRIDE_ROW_SLOTS) * sizeof(struct stride))

/* Open addressing. A key's middle bits are the offset of its home: see path_key(). */
struct stride_index {
	char *slots;
	size_t offset_mask;
};

struct stride_table {
	struct stride_index index;
	size_t count;
};

void stride_table_init(struct stride_table *table);
void stride_table_clear(struct stride_table *table);
/* The result is valid until the table next changes. */
const struct stride *stride_table_add(struct stride_table *table, uint32_t key, const struct path *path);

static inline struct stride *stride_home(struct stride_index index, uint32_t key)
{
	return (struct stride *)(index.slots + (key & index.offset_mask));
}

/* The key's slot, or an empty one where it belongs. */
static inline struct stride *stride_slot(struct stride_index index, uint32_t key)
{
	for (uint32_t offset = key;; offset += STRIDE_PROBE_BYTES) {
		struct stride *empty = NULL;

		for (size_t i = STRIDE_ROW_SLOTS; i--;) {
			struct stride *slot = stride_home(index, offset ^ i * sizeof(*slot));

			if (slot->key == key)
				return slot;
			empty = slot->key ? empty : slot;
		}
		if (empty)
			return empty;
	}
}

/*
 * Moves a stride to its home slot, so that those in use are found at the first try. The one that it displaces
 * only moves further along its own run of full rows, so it is still found. False if there is none.
 */
static inline bool stride_bring_home(struct stride_index index, uint32_t key)
{
	struct stride *home = stride_home(index, key), *slot = stride_slot(index, key);
	struct stride found = *slot;

	if (!found.key)
		return false;
	*slot = *home;
	*home = found;
	return true;
}
