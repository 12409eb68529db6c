/*
 * A path as a stack sees it: its length, and its moves without their times. Each worker keeps a cache of
 * them, which serves every process that maps the code: addresses in it are offsets in the image. The entries
 * are small, since their size in the CPU's caches decides how fast a digest is made.
 */
#pragma once

#include "decoder/threads/stack/idiom.h"

#define OUTLINE_WAYS 4
#define NODE_SLOTS (1U << 18)
#define MARK_BITS 20

/* A move of a path; or, if it is `open`, a last branch that only the next step can complete. */
struct mark {
	const struct function *function; /* as in a move; if open, as in a departure */
	uint64_t bits; /* as in a move, counting from the start of the path */
	int64_t offset : 48; /* the move's ip, or the departure's end */
	uint8_t exit_kind; /* as in struct departure */
	bool from_stub : 1, open : 1;
};

struct outline {
	uint64_t tag;
	uint32_t first_mark;
	uint16_t insns;
	uint16_t mark_count;
};

struct node_outline {
	uint64_t tag;
	const struct function *entry_function, *exit_function;
	int64_t offset : 40;
	uint8_t entry_flags, exit_flags;
	uint8_t exit_kind : 7;
	bool from_stub : 1;
};

/* Placements with the same naming give their nodes the same functions. */
struct placement_view {
	uint64_t naming; /* in the high half, as in a tag; 0 if not yet known */
	uint64_t bias;
};

struct outlines {
	const Trace *trace;
	struct outline *slots; /* in rows of OUTLINE_WAYS, each a cache line, with linear probing */
	size_t slot_count, count;
	unsigned int next_way; /* to make way for an outline that comes home */
	struct node_outline *nodes;
	struct mark *marks;
	uint32_t mark_count;
	struct placement_view *views; /* by placement */
	GHashTable *namings;
};

typedef struct outlines Outlines;

Outlines *outlines_new(const Trace *trace);
void outlines_free(Outlines *outlines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outlines, outlines_free)

/* Makes room for that many more outlines. Marks that were given out before are void. */
void outlines_reserve(Outlines *outlines, size_t count);

/* A step that `leaves` its placement or its span may go on elsewhere than its code says, so its end is open.
 */
#define TAG_LEAVES (1ULL << 63)

static inline uint64_t step_tag(const Outlines *outlines, struct step step, bool leaves)
{
	return outlines->views[step.placement].naming | step.key | leaves * TAG_LEAVES;
}

static inline struct outline *outline_row(const Outlines *outlines, uint64_t tag)
{
	uint64_t hash = tag * 0x9e3779b97f4a7c15 >> 40;

	return &outlines->slots[hash & (outlines->slot_count - OUTLINE_WAYS)];
}

/* The tag's outline if it is in the row, or else another. Which it is cannot be predicted. */
static inline const struct outline *row_pick(const struct outline *row, uint64_t tag)
{
	return row + (row[1].tag == tag) + 2 * (row[2].tag == tag) + 3 * (row[3].tag == tag);
}

/* Brings the step's outline to the row that its tag names, which makes the outlines given out before void. */
const struct outline *outlines_fetch(Outlines *outlines, struct step step, bool leaves);

const struct node_outline *outlines_fetch_node(Outlines *outlines, struct position position);

/* Where a step starts. */
static inline struct arrival step_arrival(Outlines *outlines, struct step step)
{
	const struct placement_view *view = &outlines->views[step.placement];
	uint32_t number = path_key_node(step.key);
	const struct node_outline *node = &outlines->nodes[number % NODE_SLOTS];

	if (G_UNLIKELY(node->tag != (view->naming | number)))
		node = outlines_fetch_node(outlines, (struct position){ number, step.placement });
	return (struct arrival){ node->offset + view->bias, node->entry_function, node->entry_flags };
}

/* Of an open mark. */
static inline struct departure mark_departure(const struct mark *mark, uint64_t bias)
{
	struct move exit = { .bits = mark->bits };

	return (struct departure){ mark->function, mark->offset + bias, mark->exit_kind,
				   exit.length,	   exit.flags,		mark->from_stub };
}
