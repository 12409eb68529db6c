#include "recorder/schedule_writer.h"

#include "bundle/record.h"
#include "recorder/timebase.h"

struct ScheduleWriter {
	struct track track;
	PtWriter *pt;
	int32_t recorder_pid;
	GByteArray *held;
	uint64_t first_tsc, last_tsc; /* of what is held; 0 before the first event */
	uint64_t settled_tsc; /* no span starts between last_tsc and this */
	struct running_record owner;
	bool losing;
	struct schedule_figures figures;
};

static const struct running_record unknown_owner = { TID_UNKNOWN, TID_UNKNOWN };

static const enum leave_reason leave_reasons[] = {
	[SCHEDULE_PREEMPTED] = LEAVE_PREEMPTED,
	[SCHEDULE_SLEEPS] = LEAVE_SLEEP,
	[SCHEDULE_BLOCKS] = LEAVE_UNINTERRUPTIBLE,
	[SCHEDULE_DIES] = LEAVE_DEAD,
};

ScheduleWriter *schedule_writer_new(Ring *ring, uint32_t cpu, PtWriter *pt, int32_t recorder_pid)
{
	ScheduleWriter *writer = g_new(ScheduleWriter, 1);

	*writer = (ScheduleWriter){ .track = track_new(ring, STREAM_SCHEDULE, cpu),
				    .pt = pt,
				    .recorder_pid = recorder_pid,
				    .held = g_byte_array_new(),
				    .owner = unknown_owner };
	return writer;
}

void schedule_writer_free(ScheduleWriter *writer)
{
	if (!writer)
		return;
	track_clear(&writer->track);
	g_byte_array_unref(writer->held);
	g_free(writer);
}

static void hold_owner(ScheduleWriter *writer)
{
	record_encode(&(struct record){ RECORD_RUNNING, writer->last_tsc, .running = writer->owner },
		      writer->held);
}

static void hold_loss(ScheduleWriter *writer, uint64_t from_tsc, uint64_t until_tsc)
{
	writer->figures.losses++;
	record_encode(&(struct record){ RECORD_LOSS, from_tsc, .loss = { until_tsc } }, writer->held);
}

/* Every chunk starts with the owner, so that a bundle can start at any of them. */
static void chunk_close(ScheduleWriter *writer)
{
	uint64_t tsc = writer->last_tsc;
	struct chunk chunk = { .first_tsc = writer->first_tsc, .last_tsc = tsc };
	bool written =
		track_append(&writer->track, chunk, (struct bytes){ writer->held->data, writer->held->len });

	g_byte_array_set_size(writer->held, 0);
	if (written)
		writer->first_tsc = tsc;
	else
		hold_loss(writer, writer->first_tsc, tsc);
	hold_owner(writer);
}

static void set_owner(ScheduleWriter *writer, struct running_record owner)
{
	writer->owner = owner;
	if (writer->pt)
		pt_writer_note_owner(writer->pt, writer->last_tsc, owner.pid == writer->recorder_pid);
}

static void pass_time(ScheduleWriter *writer, uint64_t tsc)
{
	if (writer->losing)
		hold_loss(writer, writer->last_tsc, tsc);
	writer->last_tsc = tsc;
}

/* Chunks end where spans do, so that evicting one takes nothing from the next. */
static void advance(ScheduleWriter *writer, uint64_t tsc)
{
	if (!writer->first_tsc)
		writer->first_tsc = writer->last_tsc = tsc;
	tsc = MAX(tsc, writer->last_tsc);
	while (tsc >= writer->settled_tsc) {
		uint64_t now_tsc = tsc_now(), end_tsc = ring_span_end(writer->track.ring, writer->last_tsc);

		if (end_tsc > tsc) {
			writer->settled_tsc = MIN(end_tsc, now_tsc);
			break;
		}
		pass_time(writer, end_tsc);
		chunk_close(writer);
	}
	pass_time(writer, tsc);
}

static struct record record_of(const struct schedule_event *event, uint64_t tsc)
{
	if (event->kind < G_N_ELEMENTS(leave_reasons))
		return (struct record){ RECORD_SWITCH, tsc,
					.switched = { event->pid, event->tid, event->other_pid,
						      event->other_tid, leave_reasons[event->kind] } };
	return (struct record){ RECORD_WAKE, tsc,
				.wake = { event->tid, event->other_tid,
					  event->kind == SCHEDULE_WAKE_IN_INTERRUPT } };
}

void schedule_writer_add(ScheduleWriter *writer, uint64_t tsc, const struct schedule_event *event)
{
	advance(writer, tsc);
	writer->losing = false;
	if (writer->owner.tid == TID_UNKNOWN) {
		set_owner(writer, (struct running_record){ event->pid, event->tid });
		hold_owner(writer);
	}
	if (event->kind == SCHEDULE_ROLL_CALL)
		return;

	struct record record = record_of(event, writer->last_tsc);

	record_encode(&record, writer->held);
	if (record.kind == RECORD_SWITCH) {
		writer->figures.switches++;
		set_owner(writer, (struct running_record){ event->other_pid, event->other_tid });
	}
	if (writer->held->len >= SCHEDULE_CHUNK_TARGET_BYTES)
		chunk_close(writer);
}

void schedule_writer_lose(ScheduleWriter *writer)
{
	writer->losing = writer->first_tsc;
	set_owner(writer, unknown_owner);
}

void schedule_writer_flush(ScheduleWriter *writer, uint64_t tsc)
{
	if (!writer->first_tsc)
		return;
	advance(writer, tsc);
	chunk_close(writer);
}

const struct schedule_figures *schedule_writer_figures(const ScheduleWriter *writer)
{
	return &writer->figures;
}
