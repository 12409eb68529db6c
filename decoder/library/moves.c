#include "decoder/library/handles.h"

/* Takes the selection's `tids`. */
static struct flightpt_cursor *cursor_over(struct flightpt_trace *trace, const struct selection *selection)
{
	struct flightpt_cursor *cursor = g_new(struct flightpt_cursor, 1);
	Workers *workers = workers_new(trace->trace, trace->jobs, NULL);

	*cursor = (struct flightpt_cursor){ .trace = trace->trace,
					    .tids = selection->tids,
					    .workers = workers,
					    .cursor = cursor_new(workers, selection, CURSOR_ALL) };
	return cursor;
}

struct flightpt_cursor *flightpt_cursor_new(struct flightpt_trace *trace,
					    const struct flightpt_thread *thread)
{
	struct selection selection = selection_all(trace->trace);

	selection.thread = thread ? ((const struct listed_thread *)thread)->thread : NULL;
	return cursor_over(trace, &selection);
}

struct flightpt_cursor *flightpt_cursor_new_for_tid(struct flightpt_trace *trace, int32_t tid)
{
	struct selection selection = selection_all(trace->trace);

	selection.tids = g_array_new(FALSE, FALSE, sizeof(tid));
	g_array_append_val(selection.tids, tid);
	return cursor_over(trace, &selection);
}

void flightpt_cursor_free(struct flightpt_cursor *cursor)
{
	if (!cursor)
		return;
	cursor_free(cursor->cursor);
	workers_free(cursor->workers);
	g_clear_pointer(&cursor->tids, g_array_unref);
	g_free(cursor);
}

static const struct flightpt_item *show(struct flightpt_cursor *cursor, const struct item *item)
{
	const Trace *trace = cursor->trace;

	cursor->item = item;
	if (!item)
		return NULL;
	cursor->shown = (struct flightpt_item){
		.kind = item->kind == ITEM_INSN		? FLIGHTPT_INSTRUCTION
			: item->span->state == SPAN_GAP ? FLIGHTPT_GAP
							: FLIGHTPT_EVENT,
		.cpu = trace->manifest->per_thread ? FLIGHTPT_UNKNOWN : (int32_t)item->flow->unit.lane,
		.pid = item->identity ? item->span->thread->process->pid : FLIGHTPT_UNKNOWN,
		.tid = item->identity ? item->identity->tid : FLIGHTPT_UNKNOWN,
		.address = item->kind == ITEM_INSN ? item->ip : item->span->ip,
		.tsc = item->tsc,
		.time_ns =
			trace->timebase.timed ? timebase_ns(&trace->timebase, item->tsc) : FLIGHTPT_UNKNOWN,
	};
	return &cursor->shown;
}

const struct flightpt_item *flightpt_next(struct flightpt_cursor *cursor)
{
	return show(cursor, cursor_step(cursor->cursor, FORWARDS));
}

const struct flightpt_item *flightpt_previous(struct flightpt_cursor *cursor)
{
	return show(cursor, cursor_step(cursor->cursor, BACKWARDS));
}

const struct flightpt_item *flightpt_first(struct flightpt_cursor *cursor)
{
	return show(cursor, cursor_seek_time(cursor->cursor, 0, FORWARDS));
}

const struct flightpt_item *flightpt_last(struct flightpt_cursor *cursor)
{
	return show(cursor, cursor_seek_time(cursor->cursor, UINT64_MAX, BACKWARDS));
}

const struct flightpt_item *flightpt_seek_time(struct flightpt_cursor *cursor, int64_t time_ns)
{
	const struct timebase *timebase = &cursor->trace->timebase;
	uint64_t tsc = UINT64_MAX;

	if (time_ns <= 0)
		tsc = 0;
	else if (timebase->timed && time_ns <= timebase_ns(timebase, cursor->trace->manifest->end_tsc))
		tsc = timebase_tsc(timebase, time_ns);
	return show(cursor, cursor_seek_time(cursor->cursor, tsc, FORWARDS));
}

struct flightpt_error *flightpt_seek_id(struct flightpt_cursor *cursor, const char *id,
					const struct flightpt_item **out)
{
	const struct item *item = NULL;
	struct id parsed;
	struct error *err = id_parse(id, &parsed) ?: cursor_seek_id(cursor->cursor, &parsed, FORWARDS, &item);

	*out = err ? NULL : show(cursor, item);
	return error_publish(err);
}
