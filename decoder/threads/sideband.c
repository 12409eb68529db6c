#include "decoder/threads/sideband.h"

#include "bundle/search.h"
#include "decoder/threads/heap.h"

struct lane_cursor {
	uint32_t lane;
	size_t page_index;
	GArray *page; /* NULL at the end */
	size_t at;
};

struct Sideband {
	const Trace *trace;
	struct selection selection;
	GArray *lanes; /* struct lane_cursor */
	GArray *heap;
	size_t next_record;
	struct schedule_event current;
};

static const struct schedule_event *cursor_event(const struct lane_cursor *cursor)
{
	return &g_array_index(cursor->page, struct schedule_event, cursor->at);
}

/* Turns pages until it stands on an event in or after the selected time. Returns false at the lane's end. */
static bool cursor_settle(const Sideband *sideband, struct lane_cursor *cursor)
{
	Schedule *schedule = sideband->trace->schedule;

	while (!cursor->page || cursor->at == cursor->page->len) {
		g_clear_pointer(&cursor->page, g_array_unref);
		if (cursor->page_index >= stream_count(schedule_stream(schedule, cursor->lane)))
			return false;
		cursor->page = schedule_page(schedule, cursor->lane, cursor->page_index++);
		cursor->at = FIRST_WHERE(i, cursor->page->len,
					 g_array_index(cursor->page, struct schedule_event, i).tsc >=
						 sideband->selection.from_tsc);
	}
	return true;
}

Sideband *sideband_new(const Trace *trace, const struct selection *selection)
{
	Sideband *sideband = g_new(Sideband, 1);

	*sideband = (Sideband){
		.trace = trace,
		.selection = *selection,
		.lanes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct lane_cursor)),
					  trace->lanes->len),
		.heap = heap_new(),
		.next_record =
			FIRST_WHERE(i, trace->state->len,
				    g_array_index(trace->state, struct record, i).tsc >= selection->from_tsc),
	};
	for (size_t i = 0; i < trace->lanes->len; i++) {
		struct lane_cursor *cursor = &g_array_index(sideband->lanes, struct lane_cursor, i);

		cursor->lane = g_array_index(trace->lanes, uint32_t, i);
		if (!selection_has_lane(selection, cursor->lane))
			continue;
		cursor->page_index =
			stream_find(schedule_stream(trace->schedule, cursor->lane), selection->from_tsc);
		if (cursor_settle(sideband, cursor))
			heap_push(sideband->heap,
				  (struct heap_entry){ cursor_event(cursor)->tsc, cursor->lane, cursor });
	}
	return sideband;
}

void sideband_free(Sideband *sideband)
{
	if (!sideband)
		return;
	for (size_t i = 0; i < sideband->lanes->len; i++)
		g_clear_pointer(&g_array_index(sideband->lanes, struct lane_cursor, i).page, g_array_unref);
	g_array_unref(sideband->lanes);
	g_array_unref(sideband->heap);
	g_free(sideband);
}

static bool take_schedule_event(Sideband *sideband, struct sideband_event *out)
{
	struct heap_entry *top = heap_top(sideband->heap);
	struct lane_cursor *cursor = top->item;
	const struct schedule_event *event = &sideband->current;

	sideband->current = *cursor_event(cursor);
	*out = (struct sideband_event){ .tsc = event->tsc,
					.kind = event->kind,
					.schedule = event,
					.lane = cursor->lane,
					.thread = event->from };
	cursor->at++;
	if (cursor_settle(sideband, cursor)) {
		top->time = cursor_event(cursor)->tsc;
		heap_settle(sideband->heap);
	} else {
		heap_pop(sideband->heap);
	}
	return event->kind == RECORD_LOSS ||
	       selection_has_thread_at(&sideband->selection, event->from, event->tsc) ||
	       selection_has_thread_at(&sideband->selection, event->to, event->tsc);
}

/* Returns false for the records that are not events. */
static bool record_thread(const Trace *trace, const struct record *record, const struct thread **out)
{
	int32_t pid, tid;

	switch (record->kind) {
	case RECORD_SIGNAL:
		pid = record->signal.pid, tid = record->signal.tid;
		break;
	case RECORD_TRIGGER:
		pid = record->trigger.pid, tid = record->trigger.tid;
		break;
	case RECORD_FORK:
		pid = record->fork.pid, tid = record->fork.tid;
		break;
	case RECORD_EXEC:
		pid = tid = record->exec.pid;
		break;
	case RECORD_EXIT:
		pid = record->exit.pid, tid = record->exit.tid;
		break;
	default:
		return false;
	}
	*out = tasks_find(trace->tasks, 0, pid, tid, record->tsc);
	return true;
}

/* A trigger that no thread caused concerns them all. */
static bool take_record(Sideband *sideband, const struct record *record, struct sideband_event *out)
{
	*out = (struct sideband_event){ .tsc = record->tsc, .kind = record->kind, .record = record };
	sideband->next_record++;
	return record_thread(sideband->trace, record, &out->thread) &&
	       (!out->thread || selection_has_thread_at(&sideband->selection, out->thread, record->tsc));
}

bool sideband_next(Sideband *sideband, struct sideband_event *out)
{
	const GArray *state = sideband->trace->state;

	for (;;) {
		const struct heap_entry *top = heap_top(sideband->heap);
		const struct record *record =
			sideband->next_record < state->len
				? &g_array_index(state, struct record, sideband->next_record)
				: NULL;
		bool record_first = record && (!top || record->tsc < top->time);

		if ((!record_first && !top) ||
		    (record_first ? record->tsc : top->time) > sideband->selection.to_tsc)
			return false;
		if (record_first ? take_record(sideband, record, out) : take_schedule_event(sideband, out))
			return true;
	}
}
