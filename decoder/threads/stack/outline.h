/*
 * A path as a stack sees it: its length, and its moves without their times. Each worker keeps a cache of
 * them, which serves every process that maps the code: addresses in it are offsets in the image. The entries
 * are small, since their size in the CPU's caches decides how fast a digest is made.
 */
#pragma once

#include <assert.h>

#include "decoder/threads/stack/idiom.h"

#define OUTLINE_WAYS 4
#define NODE_SLOTS (1U << 18)
#define RECENT_FUNCTIONS 256
#define MARK_BITS 20

/*
 * A move of a path. Its ordinal counts from the start of the path, which leaves room above it for the move's
 * ip, as an offset in the content.
 */
struct mark {
	const struct function *function;
	uint64_t bits;
};

#define MARK_OPEN move_bits(0, 0, 0x40, 0) /* only the next step can complete the move */
#define MARK_INSN_BITS 11
#define MARK_OFFSET_MASK ((1ULL << MOVE_INSN_BITS) - (1ULL << MARK_INSN_BITS))
static_assert(PATH_MAX_NODES * NODE_MAX_INSNS < 1 << MARK_INSN_BITS &&
		      CONTENT_MAX_BYTES < MARK_OFFSET_MASK >> MARK_INSN_BITS,
	      "a mark holds any ordinal and offset");

static inline struct mark mark_of(const struct move *move)
{
	return (struct mark){ move->function, move->bits | (move->ip << MARK_INSN_BITS & MARK_OFFSET_MASK) };
}

/* Without its time. The path starts at the ordinal `insn`. */
static inline void mark_move(struct mark mark, uint64_t bias, uint64_t insn, struct move *out)
{
	out->ip = ((mark.bits & MARK_OFFSET_MASK) >> MARK_INSN_BITS) + bias;
	out->function = mark.function;
	out->bits = (mark.bits & ~MARK_OFFSET_MASK) + insn;
}

struct outline {
	uint64_t tag;
	uint32_t first_mark;
	uint16_t insns;
	uint16_t mark_count;
};

struct node_outline {
	uint64_t tag;
	const struct function *entry_function, *exit_function;
	uint64_t offset : 33;
	uint64_t size_bytes : 9;
	uint64_t last_length : 4;
	uint64_t entry_flags : 4;
	uint64_t exit_flags : 7;
	uint64_t exit_kind : 4;
	uint64_t from_stub : 1;
};

#define VARIANT_BITS (32 - NODE_BITS)

/* Placements with the same naming have the same nodes, and give them the same functions. */
struct placement_view {
	uint32_t naming; /* its number, above VARIANT_BITS; 0 if not yet known */
	uint32_t variant; /* numbers the namings of one text, from 1; 0 for those that are too many */
	uint64_t bias;
};

struct recent_function {
	uint32_t naming;
	const struct function *function;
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
	GHashTable *namings; /* struct placement_view, by struct naming */
	GHashTable *variants; /* how many each text has */
	struct recent_function recent[RECENT_FUNCTIONS]; /* by address */
};

typedef struct outlines Outlines;

Outlines *outlines_new(const Trace *trace);
void outlines_free(Outlines *outlines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outlines, outlines_free)

/* Makes room for that many more outlines. Marks that were given out before are void. */
void outlines_reserve(Outlines *outlines, size_t count);

/*
 * A step is cached together with the node that follows it, so that its last move is known too. If that lies
 * in another placement, or there is no variant, it is cached under the whole naming, and its last move is
 * open.
 */
static inline uint64_t step_tag(const Outlines *outlines, struct step step, struct step next)
{
	const struct placement_view *view = &outlines->views[step.placement];
	uint64_t sequel = G_LIKELY(next.placement == step.placement && view->variant)
				  ? path_key_node(next.key) << VARIANT_BITS | view->variant
				  : view->naming;

	return sequel << 32 | step.key;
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
const struct outline *outlines_fetch(Outlines *outlines, struct step step, struct step next);

const struct node_outline *outlines_fetch_node(Outlines *outlines, struct position position);

static inline struct node_outline *node_slot(const Outlines *outlines, uint32_t node)
{
	return &outlines->nodes[node % NODE_SLOTS];
}

static inline struct arrival node_arrival(const struct node_outline *node, uint64_t bias)
{
	return (struct arrival){ bias + node->offset, node->entry_function, node->entry_flags };
}

/* Where a step starts. */
static inline struct arrival step_arrival(Outlines *outlines, struct step step)
{
	const struct placement_view *view = &outlines->views[step.placement];
	uint32_t number = path_key_node(step.key);
	const struct node_outline *node = node_slot(outlines, number);

	if (G_UNLIKELY(node->tag != ((uint64_t)view->naming << 32 | number)))
		node = outlines_fetch_node(outlines, (struct position){ number, step.placement });
	return node_arrival(node, view->bias);
}
