/*
 * A path as a stack sees it: how it is entered and left, and the moves in between. Each worker keeps a cache
 * of them, which serves every process that maps the code: addresses in it are offsets in the image.
 */
#pragma once

#include "decoder/threads/stack/idiom.h"

#define OUTLINE_CACHE_BITS 17

struct outline {
	uint64_t tag;
	uint16_t insns;
	uint8_t move_count;
	uint8_t entry_flags;
	uint32_t first_move; /* in the cache's pool */
	const struct function *entry_function;
	/* The next path needs no look if it starts in this function. NULL after a call or a return. */
	const struct function *quiet_function;
	uint64_t entry_offset;
	struct departure exit;
} __attribute__((aligned(64)));

struct outlines {
	const Trace *trace;
	struct outline *table; /* in pairs, the newer first */
	struct node_outline *nodes;
	GArray *pool; /* struct move */
	GArray *placement_namings; /* uint32_t; 0 if not yet known */
	GHashTable *namings;
};

void outlines_init(struct outlines *outlines, const Trace *trace);
void outlines_clear(struct outlines *outlines);

uint32_t outlines_add_naming(struct outlines *outlines, uint32_t placement);

/* Placements with the same number give their nodes the same functions. */
static inline uint32_t outlines_naming(struct outlines *outlines, uint32_t placement)
{
	const GArray *known = outlines->placement_namings;

	return (placement < known->len ? g_array_index(known, uint32_t, placement) : 0)
		       ?: outlines_add_naming(outlines, placement);
}

static inline uint64_t outline_hash(uint64_t tag)
{
	return tag * 0x9e3779b97f4a7c15;
}

static inline struct outline *outlines_pair(const struct outlines *outlines, uint64_t tag)
{
	return &outlines->table[(outline_hash(tag) >> (64 - OUTLINE_CACHE_BITS)) & ~1ULL];
}

/* Works the outline out, and puts it first in its pair. Outlines and moves given out before are then void. */
void outlines_add(struct outlines *outlines, uint64_t tag, struct step step);

static inline uint64_t outline_tag(uint32_t naming, uint32_t key)
{
	return (uint64_t)naming << 32 | key;
}
