/* The paths that the walker has taken, each reduced to its effect. One thread per table. */
#pragma once

#include "decoder/flow/path.h"

/* 16 bytes, since the table's size in the caches decides how fast the walker is. */
struct stride {
	uint32_t key; /* never 0 */
	/* Without a node if it pops or needs a TIP, and without a code if it ends the packet. */
	uint32_t next_key;
	uint32_t pushed_key; /* of NODE_NOWHERE if it pushes nothing */
	/* Laid out so that a rider can add them all to its own counts at once. */
	uint16_t length; /* its instructions, and STRIDE_ENDS_PACKET */
	uint8_t calls;
	uint8_t lift; /* how far the top of the return stack moves, in bytes, plus STRIDE_LEVEL */
};

#define STRIDE_INSN_BITS 11
#define STRIDE_ENDS_PACKET (1U << STRIDE_INSN_BITS)
#define STRIDE_INSNS_MASK (STRIDE_ENDS_PACKET - 1)
#define STRIDE_LEVEL sizeof(uint64_t)

struct stride stride_of(uint32_t key, const struct path *path);

static inline bool stride_pops(const struct stride *stride)
{
	return stride->lift < STRIDE_LEVEL;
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

static inline bool stride_is_in_row(struct stride_index index, uint32_t key)
{
	bool found = false;

	for (size_t i = 0; i < STRIDE_ROW_SLOTS; i++)
		found |= stride_home(index, key ^ i * sizeof(struct stride))->key == key;
	return found;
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
