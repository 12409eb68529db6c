#include "recorder/state_log.h"

#include "recorder/code_set.h"
#include "recorder/timebase.h"

struct StateLog {
	struct track track;
	Images *images;
	Processes *processes;
	GByteArray *held;
	uint64_t written_tsc;
	bool broken; /* a chunk could not be written, and no checkpoint has made up for it */
};

StateLog *state_log_new(Ring *ring, Images *images, uint64_t tsc)
{
	StateLog *log = g_new(StateLog, 1);

	*log = (StateLog){ track_new(ring, STREAM_STATE, 0), images, processes_new(), g_byte_array_new(),
			   .written_tsc = tsc };
	return log;
}

void state_log_free(StateLog *log)
{
	if (!log)
		return;
	track_clear(&log->track);
	processes_free(log->processes);
	g_byte_array_unref(log->held);
	g_free(log);
}

static void chunk_close(StateLog *log, uint64_t tsc)
{
	struct chunk chunk = { .first_tsc = log->written_tsc, .last_tsc = MAX(tsc, log->written_tsc) };

	if (!log->broken &&
	    track_append(&log->track, chunk, (struct bytes){ log->held->data, log->held->len }))
		log->written_tsc = chunk.last_tsc;
	else
		log->broken = true;
	g_byte_array_set_size(log->held, 0);
}

static void hold(void *context, const struct record *record)
{
	StateLog *log = context;

	if (record->kind == RECORD_MAP)
		images_mention(log->images, record->map.image, (struct record_sink){ hold, log });
	record_encode(record, log->held);
	if (log->held->len >= CHUNK_TARGET_BYTES)
		chunk_close(log, 0);
}

static void space_apply(StateLog *log, const struct record *record)
{
	bool is_map = record->kind == RECORD_MAP;
	AddressSpace *space = processes_space(log->processes, is_map ? record->map.pid : record->code.pid);

	if (!space)
		return;
	if (is_map)
		address_space_map(space, &record->map, images_is_anonymous(log->images, record->map.image));
	else
		address_space_add_code(space, &record->code);
}

static void put(void *context, const struct record *record)
{
	StateLog *log = context;

	if (record->kind == RECORD_MAP || record->kind == RECORD_CODE)
		space_apply(log, record);
	processes_apply(log->processes, record);
	hold(log, record);
}

struct record_sink state_log_sink(StateLog *log)
{
	return (struct record_sink){ put, log };
}

Processes *state_log_processes(StateLog *log)
{
	return log->processes;
}

static void hold_checkpoint(StateLog *log, uint64_t tsc)
{
	struct code_set set = code_set_begin(log->track.ring, (struct record_sink){ hold, log });

	images_begin_checkpoint(log->images);
	processes_replay(log->processes, tsc, (struct record_sink){ code_set_put, &set });
	code_set_end(&set);
	images_end_checkpoint(log->images);
}

static void close_with_clock(StateLog *log, uint64_t tsc)
{
	struct clock_pair wall = clock_pair_read(CLOCK_REALTIME);

	images_report(log->images, (struct record_sink){ hold, log });
	hold(log, &(struct record){ RECORD_CLOCK, wall.tsc, .clock = { wall.ns } });
	chunk_close(log, tsc);
}

/* The loss goes first and alone: a checkpoint is too costly to try on a disk that is still full. */
static void mend(StateLog *log, uint64_t tsc)
{
	g_byte_array_set_size(log->held, 0);
	log->broken = false;
	hold(log, &(struct record){ RECORD_LOSS, log->written_tsc, .loss = { tsc } });
	chunk_close(log, tsc);
	if (!log->broken)
		hold_checkpoint(log, tsc);
}

void state_log_flush(StateLog *log, uint64_t tsc)
{
	Ring *ring = log->track.ring;

	if (log->broken)
		mend(log, tsc);
	close_with_clock(log, tsc);
	if (!ring_span_is_full(ring) || !ring_begin_span(ring))
		return;
	/* If one span took the whole ring, there is room only now. */
	if (log->broken)
		mend(log, tsc);
	else
		hold_checkpoint(log, tsc);
	close_with_clock(log, tsc);
	ring_checkpoint_done(ring);
}
