#include "bundle/cutter.h"

#include "bundle/clock.h"
#include "bundle/psb.h"

/* Feeding in pieces keeps the copy small, and what was searched in the cache. */
#define PIECE_BYTES (64U << 10)
/* The hardware's longest PSB period is 64 MiB, but nobody asks for more than a few KiB. */
#define SEGMENT_MAX_BYTES (CHUNK_MAX_BYTES / 2)
/* How long a chunk waits for a PSB with the host's time, without which its own end has none. */
#define UNDATED_MAX_BYTES (CHUNK_MAX_BYTES / 4)
/* More than the TSCs of two CPUs differ. */
#define SKEW_TICKS (1U << 28)

struct Cutter {
	struct cutter_options options;
	struct chunk chunk; /* the header of what is held */
	struct bytes held; /* the newest bytes: the end of `copy`, or during a feed part of its bytes */
	GByteArray *copy;
	size_t searched_bytes; /* no PSB that we have not seen starts before this */
	size_t segment_offset; /* of the last PSB in what is held */
	uint64_t segment_tsc;
	struct psb_status segment_status;
	uint64_t continued_bytes; /* of this segment, already emitted */
	bool in_step; /* what is held starts at a PSB, or continues what was emitted */
	bool gap_is_stored; /* a chunk already carries the open gap's cause, so a new cause may follow */
	bool paused; /* the chunk's first time is the end of a pause, which may have been sooner */
	uint64_t pause_tsc; /* when that began */
	bool drops_repeats;
	bool repeating; /* the last PSB had a time that the lane had passed */
	uint64_t first_psb_tsc;
};

Cutter *cutter_new(const struct cutter_options *options)
{
	Cutter *cutter = g_new0(Cutter, 1);

	cutter->options = *options;
	cutter->chunk = (struct chunk){ .kind = STREAM_PT, .lane = options->lane };
	cutter->copy = g_byte_array_sized_new(CHUNK_TARGET_BYTES + 2 * PIECE_BYTES);
	cutter->held.data = cutter->copy->data;
	return cutter;
}

void cutter_free(Cutter *cutter)
{
	if (!cutter)
		return;
	g_byte_array_unref(cutter->copy);
	g_free(cutter);
}

static void discard(Cutter *cutter, size_t size)
{
	cutter->held.data += size;
	cutter->held.size -= size;
	cutter->searched_bytes -= MIN(size, cutter->searched_bytes);
	cutter->segment_offset = 0;
}

static void skip(Cutter *cutter, size_t size)
{
	cutter->chunk.skipped_bytes += MIN(size, UINT32_MAX - cutter->chunk.skipped_bytes);
	discard(cutter, size);
}

static void note_gap(Cutter *cutter, enum gap_cause cause)
{
	if (!cutter->chunk.gap || cutter->gap_is_stored)
		cutter->chunk.gap = cause;
	cutter->gap_is_stored = false;
}

/* Emits the first `size` bytes, which end at `tsc`, and at the PSB `next` if there is one. */
static void emit(Cutter *cutter, size_t size, uint64_t tsc, const struct psb_status *next)
{
	struct chunk *chunk = &cutter->chunk;

	chunk->last_tsc = MAX(tsc, chunk->first_tsc);
	if (next && next->has_ip) {
		chunk->flags |= CHUNK_HAS_NEXT_IP;
		chunk->next_ip = next->ip;
	}
	cutter->options.emit(cutter->options.context, chunk, (struct bytes){ cutter->held.data, size });
	*chunk = (struct chunk){ .kind = STREAM_PT,
				 .lane = chunk->lane,
				 .sequence = chunk->sequence + 1,
				 .first_tsc = chunk->last_tsc };
	cutter->paused = false;
	discard(cutter, size);
}

static enum gap_cause segment_verdict(const Cutter *cutter, uint64_t end_tsc)
{
	if (!cutter->options.drop || (cutter->chunk.flags & CHUNK_CONTINUES))
		return GAP_NONE;

	const struct psb_status *start = &cutter->segment_status;
	struct psb_segment segment = { cutter->segment_tsc, end_tsc,
				       start->has_ip && (int64_t)start->ip < 0 };

	return cutter->options.drop(cutter->options.context, &segment);
}

static void drop_segment(Cutter *cutter, size_t end_offset, uint64_t end_tsc, enum gap_cause cause)
{
	size_t size = end_offset - cutter->segment_offset;

	if (cutter->segment_offset)
		emit(cutter, cutter->segment_offset, cutter->segment_tsc, &cutter->segment_status);
	discard(cutter, size);
	note_gap(cutter, cause);
	cutter->chunk.first_tsc = end_tsc;
}

/* A guest's TSC has an offset. Where the kernel is not traced, no PIP says that it is a guest's. */
static bool is_guests(const Cutter *cutter, const struct psb_status *status, uint64_t near_tsc)
{
	uint64_t tsc = tsc_extend(status->tsc, near_tsc);

	if (!status->has_tsc)
		return status->in_guest;
	return tsc < cutter->segment_tsc || (cutter->options.live && tsc > near_tsc + SKEW_TICKS);
}

/* A guest's TSC may be anything, but hardly one from this very recording. */
static bool is_repeat(const Cutter *cutter, const struct psb_status *status, uint64_t near_tsc)
{
	uint64_t tsc = tsc_extend(status->tsc, near_tsc);

	return cutter->drops_repeats && status->has_tsc && tsc >= cutter->first_psb_tsc &&
	       tsc < cutter->segment_tsc + cutter->repeating;
}

/* A lane's time never goes back; but a pause was over by the PSB that follows it. */
static uint64_t date_psb(Cutter *cutter, const struct psb_status *status, bool guests, uint64_t near_tsc)
{
	uint64_t tsc = status->has_tsc && !guests ? tsc_extend(status->tsc, near_tsc) : 0;

	if (tsc && cutter->paused) {
		cutter->chunk.first_tsc = CLAMP(tsc, cutter->pause_tsc, cutter->chunk.first_tsc);
		cutter->paused = false;
	}
	return MAX(tsc, MAX(cutter->segment_tsc, cutter->chunk.first_tsc));
}

static void take_psb(Cutter *cutter, size_t offset, const struct psb_status *status, uint64_t near_tsc)
{
	bool guests = is_guests(cutter, status, near_tsc);
	uint64_t tsc = date_psb(cutter, status, guests, near_tsc);
	bool repeats = is_repeat(cutter, status, near_tsc);
	enum gap_cause verdict = repeats || cutter->repeating ? GAP_LOST : GAP_NONE;

	if (cutter->in_step && !verdict)
		verdict = segment_verdict(cutter, guests ? UINT64_MAX : tsc);
	cutter->repeating = repeats;
	cutter->first_psb_tsc = cutter->first_psb_tsc ?: tsc;
	cutter->searched_bytes = offset + PSB_BYTES;
	if (!cutter->in_step) {
		skip(cutter, offset);
		cutter->chunk.first_tsc = tsc;
		cutter->in_step = true;
		cutter->gap_is_stored = false;
	} else if (verdict) {
		drop_segment(cutter, offset, tsc, verdict);
	} else if (guests ? offset >= UNDATED_MAX_BYTES
			  : offset >= CHUNK_TARGET_BYTES || (cutter->chunk.flags & CHUNK_CONTINUES)) {
		emit(cutter, offset, tsc, status);
	} else {
		cutter->segment_offset = offset;
	}
	cutter->segment_tsc = tsc;
	cutter->segment_status = *status;
	cutter->continued_bytes = 0;
}

static void take_psbs(Cutter *cutter, uint64_t near_tsc)
{
	for (;;) {
		struct bytes held = cutter->held;
		size_t from = cutter->searched_bytes;
		size_t offset = from + psb_find((struct bytes){ held.data + from, held.size - from });
		struct psb_status status;

		if (offset == held.size) {
			cutter->searched_bytes = MAX(from, held.size - MIN(held.size, PSB_BYTES - 1));
			return;
		}
		if (!psb_parse((struct bytes){ held.data + offset, held.size - offset }, &status))
			return;
		take_psb(cutter, offset, &status, near_tsc);
	}
}

/* Adds to what is held. Once that lies wholly within `bytes`, nothing is copied. */
static void hold(Cutter *cutter, struct bytes bytes, size_t from, size_t to)
{
	size_t size = cutter->held.size + to - from;

	if (size <= to) {
		g_byte_array_set_size(cutter->copy, 0);
		cutter->held = (struct bytes){ bytes.data + to - size, size };
		return;
	}
	g_byte_array_append(cutter->copy, bytes.data + from, to - from);
	cutter->held = (struct bytes){ cutter->copy->data + cutter->copy->len - size, size };
}

/* Leaves exactly what is held in the copy. */
static void hold_on(Cutter *cutter)
{
	if (cutter->copy->len)
		g_byte_array_remove_range(cutter->copy, 0, cutter->copy->len - cutter->held.size);
	else
		g_byte_array_append(cutter->copy, cutter->held.data, cutter->held.size);
	cutter->held.data = cutter->copy->data;
}

void cutter_feed(Cutter *cutter, struct bytes bytes, uint64_t near_tsc)
{
	for (size_t done = 0; done < bytes.size; done += PIECE_BYTES) {
		hold(cutter, bytes, done, MIN(done + PIECE_BYTES, bytes.size));
		take_psbs(cutter, near_tsc);
		if (!cutter->in_step)
			skip(cutter, cutter->searched_bytes);
		else if (cutter->continued_bytes + cutter->held.size - cutter->segment_offset >
			 SEGMENT_MAX_BYTES)
			cutter_lose(cutter, GAP_DAMAGED, cutter->segment_tsc);
	}
	hold_on(cutter);
}

void cutter_flush(Cutter *cutter, uint64_t tsc)
{
	if (!cutter->in_step) {
		/* An empty chunk carries the cause of a gap that is still open. */
		if (cutter->chunk.gap) {
			enum gap_cause cause = cutter->chunk.gap;

			cutter->chunk.first_tsc = MAX(tsc, cutter->chunk.first_tsc);
			emit(cutter, 0, tsc, NULL);
			note_gap(cutter, cause);
			cutter->gap_is_stored = true;
		}
		return;
	}
	cutter->continued_bytes += cutter->held.size - cutter->segment_offset;
	emit(cutter, cutter->held.size, MAX(tsc, cutter->segment_tsc), NULL);
	cutter->chunk.flags = CHUNK_CONTINUES;
}

void cutter_pause(Cutter *cutter, enum gap_cause cause, uint64_t tsc)
{
	note_gap(cutter, cause);
	cutter->paused = true;
	cutter->pause_tsc = cutter->chunk.first_tsc;
	cutter->chunk.first_tsc = MAX(tsc, cutter->chunk.first_tsc);
}

void cutter_lose(Cutter *cutter, enum gap_cause cause, uint64_t tsc)
{
	if (cutter->in_step && cutter->held.size && !cutter->repeating)
		emit(cutter, cutter->held.size, MAX(tsc, cutter->segment_tsc), NULL);
	skip(cutter, cutter->held.size);
	cutter->chunk.flags = 0;
	cutter->in_step = false;
	cutter->continued_bytes = 0;
	note_gap(cutter, cause);
}

void cutter_drop_repeats(Cutter *cutter)
{
	cutter->drops_repeats = true;
}
