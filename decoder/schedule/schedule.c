#include "decoder/schedule/schedule.h"

#include "bundle/manifest.h"
#include "decoder/schedule/shelf.h"

/*
 * Each lane keeps one page. A reader that crosses into the next, or a second one elsewhere, soon wants the
 * page before again; but few lanes do so at once, so they share the room for those.
 */
#define SHELF_BYTES (2U << 20)

struct lane_pages {
	Stream *stream;
	GMutex lock; /* held while a page is read, so that two workers do not both read it */
	const struct chunk *chunk; /* of the last page that was asked for */
	GArray *events;
};

struct Schedule {
	Tasks *tasks;
	GHashTable *lanes;
	Shelf *shelf;
};

static void lane_pages_free(void *data)
{
	struct lane_pages *pages = data;

	g_clear_pointer(&pages->events, g_array_unref);
	g_mutex_clear(&pages->lock);
	g_free(pages);
}

Schedule *schedule_new(Bundle *bundle, Tasks *tasks)
{
	Schedule *schedule = g_new(Schedule, 1);
	const GArray *members = bundle_manifest(bundle)->members;

	*schedule = (Schedule){ tasks, g_hash_table_new_full(NULL, NULL, NULL, lane_pages_free),
				shelf_new(SHELF_BYTES) };
	for (size_t i = 0; i < members->len; i++) {
		const struct member *member = &g_array_index(members, struct member, i);

		if (member->kind != STREAM_SCHEDULE || schedule_stream(schedule, member->lane))
			continue;

		struct lane_pages *pages = g_new0(struct lane_pages, 1);

		pages->stream = bundle_stream(bundle, STREAM_SCHEDULE, member->lane);
		g_mutex_init(&pages->lock);
		g_hash_table_insert(schedule->lanes, GUINT_TO_POINTER(member->lane), pages);
	}
	return schedule;
}

void schedule_free(Schedule *schedule)
{
	if (!schedule)
		return;
	g_hash_table_unref(schedule->lanes);
	shelf_free(schedule->shelf);
	g_free(schedule);
}

Stream *schedule_stream(const Schedule *schedule, uint32_t lane)
{
	const struct lane_pages *pages = g_hash_table_lookup(schedule->lanes, GUINT_TO_POINTER(lane));

	return pages ? pages->stream : NULL;
}

static bool event_from_record(Tasks *tasks, uint32_t lane, const struct record *record,
			      struct schedule_event *event)
{
	*event = (struct schedule_event){ .tsc = record->tsc, .kind = record->kind };
	switch (record->kind) {
	case RECORD_SWITCH:
		event->reason = record->switched.reason;
		event->from = tasks_find(tasks, lane, record->switched.prev_pid, record->switched.prev_tid,
					 record->tsc);
		event->to = tasks_find(tasks, lane, record->switched.next_pid, record->switched.next_tid,
				       record->tsc);
		return true;
	case RECORD_WAKE:
		event->in_interrupt = record->wake.in_interrupt;
		event->from = tasks_find(tasks, lane, TID_UNKNOWN, record->wake.waker_tid, record->tsc);
		event->to = tasks_find(tasks, lane, TID_UNKNOWN, record->wake.woken_tid, record->tsc);
		return true;
	case RECORD_RUNNING:
		event->to = tasks_find(tasks, lane, record->running.pid, record->running.tid, record->tsc);
		return true;
	case RECORD_LOSS:
		event->until_tsc = MAX(record->loss.until_tsc, record->tsc);
		return true;
	default:
		return false;
	}
}

static void add_loss(GArray *events, uint64_t from_tsc, uint64_t until_tsc)
{
	g_array_append_vals(
		events,
		&(struct schedule_event){ .tsc = from_tsc, .kind = RECORD_LOSS, .until_tsc = until_tsc }, 1);
}

static GArray *page_read(Tasks *tasks, Stream *stream, size_t index)
{
	const struct chunk *chunk = stream_chunk(stream, index),
			   *before = index ? stream_chunk(stream, index - 1) : NULL;
	g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));
	g_autoptr(GBytes) bytes = stream_read_records(stream, index, records);
	GArray *events = g_array_sized_new(FALSE, FALSE, sizeof(struct schedule_event), records->len);
	uint64_t floor_tsc = 0;

	if (before && before->sequence + 1 != chunk->sequence)
		add_loss(events, floor_tsc = MIN(before->last_tsc, chunk->first_tsc), chunk->first_tsc);
	if (!bytes)
		add_loss(events, chunk->first_tsc, chunk->last_tsc);
	for (size_t i = 0; i < records->len; i++) {
		struct schedule_event event;

		if (!event_from_record(tasks, chunk->lane, &g_array_index(records, struct record, i), &event))
			continue;
		floor_tsc = event.tsc = MAX(event.tsc, floor_tsc);
		g_array_append_val(events, event);
	}
	return events;
}

GArray *schedule_page(Schedule *schedule, uint32_t lane, size_t index)
{
	struct lane_pages *pages = g_hash_table_lookup(schedule->lanes, GUINT_TO_POINTER(lane));
	const struct chunk *chunk = stream_chunk(pages->stream, index);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pages->lock);

	if (pages->chunk != chunk) {
		GArray *events = shelf_take(schedule->shelf, chunk);

		if (pages->events)
			shelf_put(schedule->shelf, pages->chunk, pages->events);
		pages->chunk = chunk;
		pages->events = events ?: page_read(schedule->tasks, pages->stream, index);
	}
	return g_array_ref(pages->events);
}
