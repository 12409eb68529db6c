/* The schedule of a cut. */
#include "decoder/formats/cut/cut.h"

void cut_schedule_pages(const Trace *trace, uint32_t lane, uint64_t from_tsc, uint64_t to_tsc, size_t *first,
			size_t *end)
{
	Stream *stream = schedule_stream(trace->schedule, lane);
	g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(struct slice));

	schedule_slices(trace->schedule, lane, from_tsc, from_tsc, slices);
	*first = stream_find(stream,
			     MIN(from_tsc, g_array_index(slices, struct slice, slices->len > 1).start_tsc));
	schedule_slices(trace->schedule, lane, to_tsc, to_tsc, slices);
	*end = stream_find(stream,
			   MAX(to_tsc, g_array_index(slices, struct slice, slices->len - 1).start_tsc));
	*end = MIN(*end + 1, stream_count(stream));
}

/* Returns true if the thread stays. */
static bool mask(const struct cut *cut, uint32_t lane, uint64_t tsc, int32_t *pid, int32_t *tid)
{
	if (selection_has_thread(cut->selection, tasks_find(cut->trace->tasks, lane, *pid, *tid, tsc)))
		return true;
	*pid = *tid = TID_UNKNOWN;
	return false;
}

/* Returns false if nothing is left of the record. */
static bool mask_record(const struct cut *cut, uint32_t lane, struct record *record)
{
	struct switch_record *switched = &record->switched;
	int32_t waker_pid = TID_UNKNOWN, woken_pid = TID_UNKNOWN;

	switch (record->kind) {
	case RECORD_SWITCH:
		if (!mask(cut, lane, record->tsc, &switched->prev_pid, &switched->prev_tid))
			switched->reason = LEAVE_UNKNOWN;
		return mask(cut, lane, record->tsc, &switched->next_pid, &switched->next_tid) ||
		       switched->prev_tid != TID_UNKNOWN;
	case RECORD_RUNNING:
		return mask(cut, lane, record->tsc, &record->running.pid, &record->running.tid);
	case RECORD_WAKE:
		mask(cut, lane, record->tsc, &waker_pid, &record->wake.waker_tid);
		return mask(cut, lane, record->tsc, &woken_pid, &record->wake.woken_tid);
	default:
		return record->kind == RECORD_LOSS;
	}
}

static void add_loss(const struct cut *cut, uint32_t lane, uint64_t from_tsc, uint64_t until_tsc)
{
	if (from_tsc < until_tsc)
		draft_add_schedule(
			cut->draft, lane,
			&(struct record){ .kind = RECORD_LOSS, .tsc = from_tsc, .loss = { until_tsc } });
}

static void mask_lane(const struct cut *cut, uint32_t lane)
{
	Stream *stream = schedule_stream(cut->trace->schedule, lane);
	g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));
	const struct chunk *before = NULL;
	size_t page, end;

	cut_schedule_pages(cut->trace, lane, cut->selection->from_tsc, cut->selection->to_tsc, &page, &end);
	for (; page < end; page++) {
		const struct chunk *chunk = stream_chunk(stream, page);
		g_autoptr(GBytes) bytes = stream_read_records(stream, page, g_array_set_size(records, 0));

		if (!bytes)
			continue;
		if (!before || before->sequence + 1 != chunk->sequence)
			add_loss(cut, lane, before ? before->last_tsc : 0, chunk->first_tsc);
		for (size_t i = 0; i < records->len; i++)
			if (mask_record(cut, lane, &g_array_index(records, struct record, i)))
				draft_add_schedule(cut->draft, lane,
						   &g_array_index(records, struct record, i));
		before = chunk;
	}
	if (before && before->last_tsc < draft_manifest(cut->draft)->end_tsc)
		add_loss(cut, lane, before->last_tsc, UINT64_MAX);
}

void cut_mask_schedule(const struct cut *cut)
{
	for (size_t i = 0; i < cut->trace->lanes->len; i++)
		mask_lane(cut, g_array_index(cut->trace->lanes, uint32_t, i));
}
