#include "decoder/threads/track.h"

#define NO_STEP UINT32_MAX

bool span_starts_turn(const struct flow *flow, const struct span *span)
{
	if (!span->thread)
		return false;
	return span->event == EVENT_SWITCH ||
	       (span > flow->spans && span[-1].thread && span[-1].thread != span->thread);
}

/* Narrows the selected time to when the thread had a selected name and id. False if it never did. */
static bool narrow_to_names(struct selection *selection, const struct span *span)
{
	const GArray *identities = span->thread->identities;
	uint64_t from_tsc =
		selection_has_thread_at(selection, span->thread, span->start_tsc) ? 0 : UINT64_MAX;
	uint64_t to_tsc = UINT64_MAX;

	for (const struct identity *identity = thread_identity(span->thread, span->start_tsc) + 1;
	     identity < (const struct identity *)identities->data + identities->len &&
	     identity->tsc <= span->end_tsc;
	     identity++) {
		if (selection_has_thread_at(selection, span->thread, identity->tsc)) {
			from_tsc = MIN(from_tsc, identity->tsc);
			to_tsc = UINT64_MAX;
		} else {
			to_tsc = MIN(to_tsc, identity->tsc - 1);
		}
	}
	selection->from_tsc = MAX(selection->from_tsc, from_tsc);
	selection->to_tsc = MIN(selection->to_tsc, to_tsc);
	return selection->from_tsc <= selection->to_tsc;
}

/* A gap that began earlier still has to be told, at the start of the selection. */
static bool has_event(const struct selection *selection, const struct flow *flow, const struct span *span)
{
	if (span->start_tsc > selection->to_tsc)
		return false;
	if (span->start_tsc < selection->from_tsc)
		return span->state == SPAN_GAP && span->end_tsc > selection->from_tsc;
	return span->event != EVENT_NONE || span->state == SPAN_GAP || span_starts_turn(flow, span);
}

void track_init(struct track *track, Graph *graph, const struct selection *selection,
		struct merged_span merged)
{
	const struct flow *flow = &merged.batch->flow;
	const struct span *span = merged.span;
	struct selection narrowed = *selection;

	*track = (struct track){ .item = { .flow = flow, .span = span },
				 .pace = pace_over(flow, span),
				 .batch = merged.batch,
				 .graph = graph,
				 .step = NO_STEP };
	if (span->thread) {
		track->item.identity = thread_identity(span->thread, span->start_tsc);
		track->renamed = track->item.identity != thread_identity(span->thread, span->end_tsc);
		if (!narrow_to_names(&narrowed, span))
			return;
	}
	track->has_event = has_event(&narrowed, flow, span);
	track->event_tsc = MAX(span->start_tsc, narrowed.from_tsc);
	selection_clip(&narrowed, flow, span, &track->first_insn, &track->end_insn);
}

static bool go_to_event(struct track *track)
{
	track->item.kind = ITEM_EVENT;
	track->item.tsc = track->event_tsc;
	if (track->renamed)
		track->item.identity = thread_identity(track->item.span->thread, track->event_tsc);
	return track->has_event;
}

static void expand(struct track *track, uint32_t step)
{
	track->step = step;
	path_follow(track->graph, track->item.flow->steps[step].key, &track->path);
}

/* Steps do not hold their ordinals, so this counts from the last one used, or from the span's nearer end. */
static void go_to_step(struct track *track, uint64_t insn)
{
	const struct span *span = track->item.span;

	if (track->step == NO_STEP) {
		bool from_start = insn - span->first_insn <= span->end_insn - insn;

		expand(track, from_start ? span->first_step : span->end_step - 1);
		track->step_insn = from_start ? span->first_insn : span->end_insn - track->path.insns;
	}
	while (insn >= track->step_insn + track->path.insns) {
		track->step_insn += track->path.insns;
		expand(track, track->step + 1);
	}
	while (insn < track->step_insn) {
		expand(track, track->step - 1);
		track->step_insn -= track->path.insns;
	}
	track->item.position.placement = track->item.flow->steps[track->step].placement;
}

static const struct node *path_node(const struct track *track, uint32_t index_in_path)
{
	return &track->graph->nodes[track->path.nodes[index_in_path]];
}

static void enter_node(struct track *track, uint32_t index_in_path, uint32_t index_in_node, uint64_t insn)
{
	struct item *item = &track->item;

	track->index_in_path = index_in_path;
	track->node = path_node(track, index_in_path);
	item->kind = ITEM_INSN;
	item->insn = insn;
	item->position.node = track->path.nodes[index_in_path];
	item->index_in_node = index_in_node;
	item->ip = graph_ip(track->graph, item->position) + node_bytes(track->node, index_in_node);
	track_stamp(track);
}

static bool go_to_insn(struct track *track, uint64_t insn)
{
	uint32_t index_in_path = 0;

	if (insn < track->first_insn || insn >= track->end_insn)
		return false;
	go_to_step(track, insn);

	uint32_t index = insn - track->step_insn;

	while (index >= path_node(track, index_in_path)->insns)
		index -= path_node(track, index_in_path++)->insns;
	enter_node(track, index_in_path, index, insn);
	return true;
}

bool track_start(struct track *track, enum direction direction)
{
	if (direction == FORWARDS)
		return go_to_event(track) || go_to_insn(track, track->first_insn);
	return go_to_insn(track, track->end_insn - 1) || go_to_event(track);
}

bool track_leave_node(struct track *track, enum direction direction)
{
	uint64_t insn = track->item.insn + direction;
	uint32_t next = track->index_in_path + direction;

	if (track->item.kind == ITEM_EVENT)
		return direction == FORWARDS && go_to_insn(track, track->first_insn);
	if (insn < track->first_insn || insn >= track->end_insn)
		return direction == BACKWARDS && go_to_event(track);
	if (next >= track->path.count || path_node(track, next)->insns == 0)
		return go_to_insn(track, insn);
	enter_node(track, next, direction == FORWARDS ? 0 : path_node(track, next)->insns - 1, insn);
	return true;
}
