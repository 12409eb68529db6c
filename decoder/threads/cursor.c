#include "decoder/threads/cursor.h"

#include "bundle/search.h"
#include "decoder/threads/heap.h"

/* Where a run in one direction starts. Without a lane it takes in all that happened at its time. */
struct mark {
	uint64_t tsc;
	bool has_lane;
	struct unit unit;
	size_t span;
	uint64_t slot; /* in the span: 0 for the event, otherwise 1 more than the instruction's ordinal */
};

struct Cursor {
	Workers *workers;
	struct selection selection;
	enum cursor_filter filter;
	enum direction direction;
	struct mark mark;
	Merge *merge; /* NULL before the first move */
	struct merged_span waiting; /* the merge's next span, */
	struct heap_entry waiting_key; /* and the soonest that an item of it can come */
	GArray *heap; /* a track for each lane that is under way, but for the current one */
	struct track *current;
	uint64_t rank; /* of the current track */
	uint64_t clear_until; /* no other track has an item before this time, as the heap counts it */
	/* The tracks from before the last seek. They keep their units decoded, and know where their steps
	 * lie. */
	GPtrArray *parked;
	struct track *spare;
};

Cursor *cursor_new(Workers *workers, const struct selection *selection, enum cursor_filter filter)
{
	Cursor *cursor = g_new(Cursor, 1);

	*cursor = (Cursor){ .workers = workers,
			    .selection = *selection,
			    .filter = filter,
			    .heap = heap_new(),
			    .parked = g_ptr_array_new() };
	return cursor;
}

static void retire(Cursor *cursor, struct track *track)
{
	workers_release(cursor->workers, track->batch);
	g_free(cursor->spare);
	cursor->spare = track;
}

static void drop_parked(Cursor *cursor)
{
	while (cursor->parked->len)
		retire(cursor, g_ptr_array_steal_index_fast(cursor->parked, 0));
}

static void park(Cursor *cursor)
{
	drop_parked(cursor);
	if (cursor->current)
		g_ptr_array_add(cursor->parked, g_steal_pointer(&cursor->current));
	for (; heap_top(cursor->heap); heap_pop(cursor->heap))
		g_ptr_array_add(cursor->parked, heap_top(cursor->heap)->item);
}

void cursor_free(Cursor *cursor)
{
	if (!cursor)
		return;
	park(cursor);
	drop_parked(cursor);
	merge_free(cursor->merge);
	g_ptr_array_unref(cursor->parked);
	g_array_unref(cursor->heap);
	g_free(cursor->spare);
	g_free(cursor);
}

static uint64_t oriented(const Cursor *cursor, uint64_t value)
{
	return cursor->direction == FORWARDS ? value : ~value;
}

static void await_next_span(Cursor *cursor)
{
	if (!merge_next(cursor->merge, &cursor->waiting)) {
		cursor->waiting.span = NULL;
		cursor->waiting_key = (struct heap_entry){ .time = UINT64_MAX, .rank = UINT64_MAX };
		return;
	}

	const struct span *span = cursor->waiting.span;

	cursor->waiting_key.time =
		oriented(cursor, cursor->direction == FORWARDS ? span->start_tsc : span->end_tsc);
	cursor->waiting_key.rank = oriented(cursor, cursor->waiting.batch->flow.unit.lane);
}

/* Where a span lies from the mark's, among the items that have the mark's time. */
static int compare_with_mark(const struct item *item, const struct mark *mark)
{
	const struct unit *a = &item->flow->unit, *b = &mark->unit;

	if (!mark->has_lane)
		return 0;
	return COMPARE(a->lane, b->lane) ?: COMPARE(a->first_chunk, b->first_chunk) ?: COMPARE(!a->hole, !b->hole) ?:
	       COMPARE(a->from_tsc, b->from_tsc) ?: COMPARE((size_t)(item->span - item->flow->spans), mark->span);
}

/* Leaves out what lies behind the mark. */
static void clip_to_mark(const Cursor *cursor, struct track *track)
{
	const struct mark *mark = &cursor->mark;
	const struct item *item = &track->item;
	int order = compare_with_mark(item, mark);
	bool forwards = cursor->direction == FORWARDS;
	/* Forwards the items from these on stay; backwards, those before them. */
	bool event_is_after;
	uint64_t insn;

	if (mark->has_lane && order == 0) {
		uint64_t slot = mark->slot + !forwards;

		event_is_after = slot == 0;
		insn = slot ? slot - 1 : 0;
	} else {
		uint64_t tsc = mark->tsc + (order ? order < 0 : !forwards);

		event_is_after = track->event_tsc >= tsc;
		insn = flow_insn_at(item->flow, item->span, tsc);
	}
	track->has_event &= event_is_after == forwards;
	if (forwards)
		track->first_insn = MAX(track->first_insn, insn);
	else
		track->end_insn = MIN(track->end_insn, insn);
}

static void apply_filter(const Cursor *cursor, struct track *track)
{
	if (cursor->filter == CURSOR_EVENTS)
		track->end_insn = track->first_insn;
	else if (cursor->filter == CURSOR_INSNS_AND_GAPS)
		track->has_event &= track->item.span->state == SPAN_GAP;
}

static void recall_step(const Cursor *cursor, struct track *track)
{
	for (size_t i = 0; i < cursor->parked->len; i++) {
		const struct track *parked = cursor->parked->pdata[i];

		if (parked->item.span == track->item.span) {
			track->step = parked->step;
			track->step_insn = parked->step_insn;
			track->path = parked->path;
		}
	}
}

static void admit_waiting_span(Cursor *cursor)
{
	struct track *track = cursor->spare ?: g_new(struct track, 1);

	cursor->spare = track;
	track_init(track, workers_trace(cursor->workers)->graph, &cursor->selection, cursor->waiting);
	apply_filter(cursor, track);
	if (cursor->waiting_key.time <= oriented(cursor, cursor->mark.tsc)) {
		clip_to_mark(cursor, track);
		recall_step(cursor, track);
	}
	if (track_start(track, cursor->direction)) {
		batch_hold(track->batch);
		heap_push(cursor->heap, (struct heap_entry){ oriented(cursor, track->item.tsc),
							     cursor->waiting_key.rank, track });
		cursor->spare = NULL;
	}
	await_next_span(cursor);
}

static const struct item *make_current(Cursor *cursor, struct heap_entry entry)
{
	const struct heap_entry *top = heap_top(cursor->heap);

	cursor->current = entry.item;
	cursor->rank = entry.rank;
	cursor->clear_until = MIN(cursor->waiting_key.time, top ? top->time : UINT64_MAX);
	return &cursor->current->item;
}

/* A lane's next span starts no sooner than its last ended, so no lane ever has two tracks. */
static const struct item *take_soonest(Cursor *cursor)
{
	cursor->current = NULL;
	while (cursor->waiting.span &&
	       (!heap_top(cursor->heap) || heap_before(&cursor->waiting_key, heap_top(cursor->heap))))
		admit_waiting_span(cursor);
	if (!heap_top(cursor->heap))
		return NULL;

	struct heap_entry soonest = *heap_top(cursor->heap);

	heap_pop(cursor->heap);
	return make_current(cursor, soonest);
}

/* Busy lanes take turns at almost every instruction, so the usual case is a single exchange. */
static const struct item *yield_to_others(Cursor *cursor)
{
	struct heap_entry own = { oriented(cursor, cursor->current->item.tsc), cursor->rank,
				  cursor->current };
	struct heap_entry *top = heap_top(cursor->heap);
	struct heap_entry soonest = top && heap_before(top, &own) ? *top : own;

	if (heap_before(&cursor->waiting_key, &soonest)) {
		heap_push(cursor->heap, own);
		return take_soonest(cursor);
	}
	if (soonest.item != own.item) {
		*top = own;
		if (cursor->heap->len > 1)
			heap_settle(cursor->heap);
	}
	return make_current(cursor, soonest);
}

static const struct item *start_at(Cursor *cursor, struct mark mark, enum direction direction)
{
	struct selection rest = cursor->selection;

	/* Keeps the arithmetic on marks from wrapping. */
	mark.tsc = MIN(mark.tsc, UINT64_MAX - 1);
	if (direction == FORWARDS)
		rest.from_tsc = CLAMP(mark.tsc, rest.from_tsc, rest.to_tsc);
	else
		rest.to_tsc = CLAMP(mark.tsc, rest.from_tsc, rest.to_tsc);
	park(cursor);
	merge_free(cursor->merge);
	cursor->merge = merge_new(cursor->workers, &rest, direction);
	cursor->mark = mark;
	cursor->direction = direction;
	await_next_span(cursor);
	return take_soonest(cursor);
}

const struct item *cursor_seek_time(Cursor *cursor, uint64_t tsc, enum direction direction)
{
	return start_at(cursor, (struct mark){ .tsc = tsc }, direction);
}

struct error *cursor_seek_id(Cursor *cursor, const struct id *id, enum direction direction,
			     const struct item **out)
{
	const struct selection *selection = &cursor->selection;
	struct id_target target;
	struct error *err = id_resolve(workers_trace(cursor->workers), id, &target);
	char text[ID_TEXT_BYTES];

	if (err)
		return err;
	/* A gap that began earlier is shown at the start of the selection. */
	if (id->is_event && target.unit.to_tsc > selection->from_tsc)
		target.tsc = MAX(target.tsc, selection->from_tsc);
	if (target.tsc < selection->from_tsc || target.tsc > selection->to_tsc ||
	    !selection_has_lane(selection, id->lane) ||
	    !selection_has_thread_at(selection, target.thread, target.tsc)) {
		id_format(id, text);
		return error_new("%s lies outside the selected threads, CPUs or time", text);
	}
	*out = start_at(cursor,
			(struct mark){ target.tsc, true, target.unit, target.span,
				       id->is_event ? 0 : id->ordinal + 1 },
			direction);
	return NULL;
}

G_GNUC_NO_INLINE static const struct item *turn(Cursor *cursor, enum direction direction)
{
	if (!cursor->current)
		return cursor_seek_time(cursor, direction == FORWARDS ? 0 : UINT64_MAX, direction);

	const struct item *item = &cursor->current->item;
	struct mark here = { item->tsc, true, item->flow->unit, item->span - item->flow->spans,
			     item->kind == ITEM_INSN ? item->insn + 1 : 0 };

	start_at(cursor, here, direction);
	return cursor_step(cursor, direction);
}

const struct item *cursor_step(Cursor *cursor, enum direction direction)
{
	struct track *track = cursor->current;

	if (G_UNLIKELY(direction != cursor->direction))
		return turn(cursor, direction);
	if (G_UNLIKELY(!track))
		return NULL;
	if (G_UNLIKELY(!track_step(track, direction))) {
		retire(cursor, track);
		return take_soonest(cursor);
	}
	return oriented(cursor, track->item.tsc) < cursor->clear_until ? &track->item
								       : yield_to_others(cursor);
}
