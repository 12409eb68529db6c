/*
 * A path as a stack sees it: how it is entered and left, and the moves in between. Each worker keeps a cache
 * of them, which serves every process that maps the code: addresses in it are offsets in the image.
 */
#pragma once

#include "decoder/threads/stack/idiom.h"

/* The hot loop copies this many of an outline's moves without asking whether it has them. */
#define BLIND_MOVES 2

/* One cache line. */
struct outline {
	uint64_t tag;
	const struct function *entry_function, *exit_function;
	uint64_t offsets[2]; /* of its start, and of its end */
	/* Of the move that leaves it, if that is a call or a return; otherwise the kind is MOVE_NONE. */
	uint64_t exit_bits;
	uint32_t first_move; /* in the pool */
	uint16_t insns;
	uint8_t move_count;
	uint8_t entry_flags;
	uint8_t exit_kind; /* as in struct departure */
	bool exits_stub;
	bool exits_by_call;
	bool exits_plainly; /* by a call or a return */
	bool exits_loudly; /* it may be a move even if the next path starts in the same function */
	bool has_moves;
} __attribute__((aligned(64)));

/* Placements with the same naming give their nodes the same functions. */
struct placement_view {
	uint64_t naming; /* in the high half, as in a tag; 0 if not yet known */
	uint64_t bias;
};

struct outlines {
	const Trace *trace;
	struct outline *slots; /* with linear probing, and an empty one after the last */
	size_t mask, count;
	struct node_outline *nodes;
	struct move *pool;
	uint32_t pool_count;
	struct placement_view *views; /* by placement */
	GHashTable *namings;
};

typedef struct outlines Outlines;

Outlines *outlines_new(const Trace *trace);
void outlines_free(Outlines *outlines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outlines, outlines_free)

static inline uint64_t step_tag(const struct outlines *outlines, struct step step)
{
	return outlines->views[step.placement].naming | step.key;
}

static inline uint64_t outline_hash(uint64_t tag)
{
	return (tag + (tag >> 29)) * 0x9e3779b97f4a7c15 >> 40;
}

/* Brings the step's outline to the slot that its hash names. Outlines and moves given out before are void. */
const struct outline *outlines_fetch(struct outlines *outlines, struct step step);

static inline struct arrival outline_arrival(const struct outline *outline, uint64_t bias)
{
	return (struct arrival){ outline->offsets[0] + bias, outline->entry_function, outline->entry_flags };
}

static inline struct departure outline_departure(const struct outline *outline, uint64_t bias)
{
	struct move exit = { .bits = outline->exit_bits };

	return (struct departure){ outline->exit_function,
				   outline->offsets[1] + bias,
				   outline->exit_kind,
				   exit.length,
				   exit.flags,
				   outline->exits_stub };
}
