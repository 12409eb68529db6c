#include "decoder/threads/merge.h"

#include "decoder/threads/heap.h"

#define LANE_RANK_SHIFT 48

/* A unit on its way through the merge: asked for, then giving its spans. */
struct source {
	struct heap_entry place;
	struct batch *batch;
	size_t spans_given;
	bool opened;
};

struct Merge {
	Workers *workers;
	const Trace *trace;
	struct selection selection;
	enum direction direction;
	bool by_unit;
	struct unit *units; /* each lane's next */
	GArray *frontier; /* a heap of those */
	uint64_t units_taken;
	GQueue requested; /* sources, in order */
	GArray *active; /* a heap of sources, by their next span */
	bool has_given; /* the span of the top source */
	GArray *slices;
};

static uint64_t heap_time(const Merge *merge, uint64_t from_tsc, uint64_t to_tsc)
{
	return merge->direction == FORWARDS ? from_tsc : ~to_tsc;
}

static bool is_past(const Merge *merge, uint64_t time)
{
	return time > heap_time(merge, merge->selection.to_tsc, merge->selection.from_tsc);
}

/* Lanes come in order at equal times, and one lane's units in the order in which they are taken. */
static void offer_unit(Merge *merge, struct unit *unit)
{
	uint64_t lane = merge->direction == FORWARDS ? unit->lane : MANIFEST_MAX_LANES - unit->lane;
	struct heap_entry entry = { heap_time(merge, unit->from_tsc, unit->to_tsc),
				    lane << LANE_RANK_SHIFT | merge->units_taken, unit };

	if (!is_past(merge, entry.time))
		heap_push(merge->frontier, entry);
}

Merge *merge_new(Workers *workers, const struct selection *selection, enum direction direction)
{
	Merge *merge = g_new(Merge, 1);
	const Trace *trace = workers_trace(workers);

	*merge = (Merge){ .workers = workers,
			  .trace = trace,
			  .selection = *selection,
			  .direction = direction,
			  .units = g_new(struct unit, trace->lanes->len),
			  .frontier = heap_new(),
			  .active = heap_new(),
			  .slices = g_array_new(FALSE, FALSE, sizeof(struct slice)) };
	for (size_t i = 0; i < trace->lanes->len; i++) {
		uint32_t lane = g_array_index(trace->lanes, uint32_t, i);

		if (selection_has_lane(selection, lane) &&
		    (direction == FORWARDS ? unit_first(trace, lane, selection->from_tsc, &merge->units[i])
					   : unit_last(trace, lane, selection->to_tsc, &merge->units[i])))
			offer_unit(merge, &merge->units[i]);
	}
	return merge;
}

Merge *merge_new_by_unit(Workers *workers, const struct selection *selection)
{
	Merge *merge = merge_new(workers, selection, FORWARDS);

	merge->by_unit = true;
	return merge;
}

static void source_free(Merge *merge, struct source *source)
{
	workers_release(merge->workers, source->batch);
	g_free(source);
}

void merge_free(Merge *merge)
{
	if (!merge)
		return;
	while (merge->requested.length)
		source_free(merge, g_queue_pop_tail(&merge->requested));
	for (; merge->active->len; heap_pop(merge->active))
		source_free(merge, heap_top(merge->active)->item);
	g_array_unref(merge->slices);
	g_array_unref(merge->active);
	g_array_unref(merge->frontier);
	g_free(merge->units);
	g_free(merge);
}

/* The schedule alone tells whether a selected thread can be in a unit. */
static bool is_needed(Merge *merge, const struct unit *unit)
{
	if (!selection_picks_threads(&merge->selection))
		return true;
	schedule_slices(merge->trace->schedule, unit->lane, unit->from_tsc, unit->to_tsc, merge->slices);

	size_t first = slices_find(merge->slices, unit->from_tsc),
	       last = slices_find(merge->slices, unit->to_tsc);

	if (merge->trace->manifest->traces_kernel && first > 0)
		first--; /* its stack may not have been left yet */
	for (size_t i = first; i <= last; i++) {
		const struct slice *slice = &g_array_index(merge->slices, struct slice, i);

		if (selection_has_thread(&merge->selection, slice->thread ?: slice->first_owner) ||
		    selection_has_thread(&merge->selection, slice->last_owner))
			return true;
	}
	return false;
}

static void take_unit(Merge *merge)
{
	struct heap_entry place = *heap_top(merge->frontier);
	struct unit *unit = place.item;

	heap_pop(merge->frontier);
	merge->units_taken++;
	if (is_needed(merge, unit)) {
		struct source *source = g_new(struct source, 1);

		place.item = source;
		*source = (struct source){ place, workers_request(merge->workers, unit), 0, false };
		g_queue_push_tail(&merge->requested, source);
	}
	if (merge->direction == FORWARDS ? unit_next(merge->trace, unit) : unit_previous(merge->trace, unit))
		offer_unit(merge, unit);
}

/* It looks only so far for work: the consumer may want no more than a few spans. */
static void request_ahead(Merge *merge)
{
	unsigned int depth = workers_depth(merge->workers);

	for (unsigned int tries = 4 * depth; tries && merge->frontier->len && merge->requested.length < depth;
	     tries--)
		take_unit(merge);
}

static bool is_due(const Merge *merge, const struct heap_entry *place)
{
	return !merge->active->len || heap_before(place, heap_top(merge->active));
}

/* Brings in every unit that may hold a span before the next one at hand. */
static void admit_units(Merge *merge)
{
	for (;;) {
		while (!merge->requested.length && merge->frontier->len &&
		       is_due(merge, heap_top(merge->frontier)))
			take_unit(merge);

		struct source *source = g_queue_peek_head(&merge->requested);

		if (!source || !is_due(merge, &source->place))
			return;
		g_queue_pop_head(&merge->requested);
		request_ahead(merge);
		workers_await(merge->workers, source->batch);
		heap_push(merge->active, source->place);
	}
}

static const struct span *next_span(const Merge *merge, const struct source *source)
{
	const struct flow *flow = &source->batch->flow;

	return &flow->spans[merge->direction == FORWARDS ? source->spans_given
							 : flow->span_count - 1 - source->spans_given];
}

static void pass_span(Merge *merge)
{
	struct heap_entry *top = heap_top(merge->active);
	struct source *source = top->item;

	if (++source->spans_given == source->batch->flow.span_count) {
		if (merge->by_unit)
			batch_spend(source->batch);
		heap_pop(merge->active);
		source_free(merge, source);
	} else if (!merge->by_unit) {
		top->time = heap_time(merge, next_span(merge, source)->start_tsc,
				      next_span(merge, source)->end_tsc);
		heap_settle(merge->active);
	}
}

bool merge_next(Merge *merge, struct merged_span *out)
{
	const struct selection *selection = &merge->selection;

	for (;;) {
		if (merge->has_given)
			pass_span(merge);
		admit_units(merge);
		merge->has_given = merge->active->len && !is_past(merge, heap_top(merge->active)->time);
		if (!merge->has_given)
			return false;

		struct source *source = heap_top(merge->active)->item;

		*out = (struct merged_span){ source->batch, next_span(merge, source), !source->opened };
		if (out->span->end_tsc >= selection->from_tsc && out->span->start_tsc <= selection->to_tsc &&
		    selection_has_thread(selection, out->span->thread)) {
			source->opened = true;
			return true;
		}
	}
}
