/* The items of one span, its event and then its instructions, expanded from steps as they are visited. */
#pragma once

#include "decoder/threads/merge.h"

enum item_kind {
	ITEM_INSN,
	ITEM_EVENT, /* what the span begins with; a gap is one too */
};

struct item {
	enum item_kind kind;
	uint64_t tsc;
	const struct flow *flow;
	const struct span *span;
	const struct identity *identity; /* of the span's thread at that time; NULL if the owner is unknown */
	/* Of an instruction. */
	uint64_t insn;
	uint64_t ip;
	struct position position;
	uint32_t index_in_node;
};

struct track {
	struct item item;
	const struct node *node;
	uint64_t first_insn, end_insn; /* the part that is visited */
	struct pace pace;
	bool has_event;
	bool renamed; /* the thread changes its name or id during the span */
	uint64_t event_tsc;
	struct batch *batch;
	Graph *graph;
	/* The step that was last expanded, which starts at `step_insn`. */
	uint32_t step, index_in_path;
	uint64_t step_insn;
	struct path path;
};

/* Whether a thread's turn on the lane begins with this span. */
bool span_starts_turn(const struct flow *flow, const struct span *span);

/* Covers what the selection has of the span. The track is not yet on an item. */
void track_init(struct track *track, Graph *graph, const struct selection *selection,
		struct merged_span merged);

/* Goes to its first item in that direction, or returns false if it has none. */
bool track_start(struct track *track, enum direction direction);

/* Returns false at the end. */
bool track_leave_node(struct track *track, enum direction direction);

static inline void track_stamp(struct track *track)
{
	track->item.tsc = pace_tsc(&track->pace, track->item.insn);
	if (G_UNLIKELY(track->renamed))
		track->item.identity = thread_identity(track->item.span->thread, track->item.tsc);
}

static inline bool track_step(struct track *track, enum direction direction)
{
	struct item *item = &track->item;
	uint64_t insn = item->insn + direction;
	uint32_t index = item->index_in_node + direction;

	if (item->kind != ITEM_INSN || index >= track->node->insns ||
	    insn - track->first_insn >= track->end_insn - track->first_insn)
		return track_leave_node(track, direction);
	if (direction == FORWARDS)
		item->ip += track->node->lengths[item->index_in_node];
	else
		item->ip -= track->node->lengths[index];
	item->insn = insn;
	item->index_in_node = index;
	track_stamp(track);
	return true;
}
