#include "decoder/formats/import/perf_aux.h"

#include "bundle/aux_record.h"
#include "bundle/psb.h"
#include "bundle/search.h"
#include "decoder/formats/import/bare_pt.h"

#define PADDING_BYTES 8
#define PAGE_BYTES 4096
/* Fewer may be alike by chance. */
#define MIN_OVERWRITTEN_BYTES 8
/* Holds a PSB at any period that perf sets by itself. */
#define TAIL_BYTES (256U << 10)

struct aux_stop {
	uint64_t offset, tsc;
	bool in_loss;
};

struct PerfAux {
	GArray *pieces;
	GArray *stops; /* struct aux_stop */
	GArray *losses; /* those at which a streaming buffer was full */
	struct aux_record last_record;
	struct aux_stop last_stop;
	size_t largest_piece_bytes;
};

struct writer {
	const PerfAux *aux;
	Input *input;
	Cutter *cutter;
	bool timed;
	size_t next_loss;
};

PerfAux *perf_aux_new(void)
{
	PerfAux *aux = g_new0(PerfAux, 1);

	aux->pieces = g_array_new(FALSE, FALSE, sizeof(struct aux_piece));
	aux->losses = g_array_new(FALSE, FALSE, sizeof(struct aux_stop));
	aux->stops = g_array_new(FALSE, FALSE, sizeof(struct aux_stop));
	return aux;
}

void perf_aux_free(PerfAux *aux)
{
	g_array_unref(aux->pieces);
	g_array_unref(aux->losses);
	g_array_unref(aux->stops);
	g_free(aux);
}

void perf_aux_add_piece(PerfAux *aux, const struct aux_piece *piece)
{
	if (piece->bytes.size)
		g_array_append_val(aux->pieces, *piece);
	aux->largest_piece_bytes = MAX(aux->largest_piece_bytes, piece->bytes.size);
}

void perf_aux_add_stop(PerfAux *aux, const struct perf_event *event)
{
	struct aux_record record = aux->last_record = aux_record_read(event->body, &aux->last_record);
	struct aux_stop stop = { record.end_offset, event->tsc, record.ends_in_loss };
	bool repeats_loss =
		aux->losses->len &&
		g_array_index(aux->losses, struct aux_stop, aux->losses->len - 1).offset == stop.offset;

	g_array_append_val(aux->stops, stop);
	if (record.ends_in_loss && !repeats_loss && !(record.flags & PERF_AUX_FLAG_OVERWRITE))
		g_array_append_val(aux->losses, stop);
	aux->last_stop = stop;
}

/* How far `piece` reaches past the start of `next`: where they join up, that is its padding. */
static uint64_t overhang(const struct aux_piece *piece, const struct aux_piece *next)
{
	return piece->offset + piece->bytes.size - next->offset;
}

static uint64_t time_of(const struct writer *w, uint64_t tsc)
{
	return w->timed ? tsc : 0;
}

static void feed(const struct writer *w, const struct aux_piece *piece, size_t from, size_t to)
{
	if (from < to)
		bare_pt_feed(w->cutter, w->input, (struct bytes){ piece->bytes.data + from, to - from },
			     piece->copied_tsc);
}

static size_t stops_up_to(const PerfAux *aux, uint64_t offset)
{
	return FIRST_WHERE(i, aux->stops->len, g_array_index(aux->stops, struct aux_stop, i).offset > offset);
}

/*
 * The driver can set its stop mark a lap too far. The run that began where `piece` ends then goes on over the
 * piece's start, and perf may copy that too late: those bytes come again in `next`, a buffer's size later.
 */
static size_t overwritten_bytes(const PerfAux *aux, const struct aux_piece *piece,
				const struct aux_piece *next)
{
	const struct aux_stop *stops = (const struct aux_stop *)aux->stops->data;
	size_t run = stops_up_to(aux, next->offset), count = 0;
	uint64_t lap_offset = piece->offset + (1ULL << g_bit_storage(aux->largest_piece_bytes - 1));

	if (run == 0 || run == aux->stops->len || stops[run - 1].in_loss || !stops[run].in_loss ||
	    stops[run].offset <= lap_offset)
		return 0;
	for (uint64_t at = lap_offset - next->offset; at < next->bytes.size && count < piece->bytes.size &&
						      next->bytes.data[at] == piece->bytes.data[count];
	     at++)
		count++;
	return count < MIN_OVERWRITTEN_BYTES ? 0 : count;
}

/* Returns how many bytes it skipped. */
static size_t skip_overwritten(const struct writer *w, const struct aux_piece *piece,
			       const struct aux_piece *next)
{
	size_t count = next ? overwritten_bytes(w->aux, piece, next) : 0,
	       before = stops_up_to(w->aux, piece->offset);

	if (count)
		cutter_lose(w->cutter, GAP_LOST,
			    time_of(w, before ? g_array_index(w->aux->stops, struct aux_stop, before - 1).tsc
					      : 0));
	return count;
}

static void write_streamed(struct writer *w, const struct aux_piece *piece, const struct aux_piece *next)
{
	bool joins = next && overhang(piece, next) < MIN(PADDING_BYTES, piece->bytes.size);
	size_t size = piece->bytes.size - (joins ? overhang(piece, next) : 0);
	size_t done = skip_overwritten(w, piece, next);

	for (; w->next_loss < w->aux->losses->len; w->next_loss++) {
		const struct aux_stop *loss = &g_array_index(w->aux->losses, struct aux_stop, w->next_loss);

		if (loss->offset > piece->offset + size)
			break;
		if (loss->offset < piece->offset + done)
			continue;
		feed(w, piece, done, loss->offset - piece->offset);
		done = loss->offset - piece->offset;
		cutter_lose(w->cutter, GAP_LOST, time_of(w, loss->tsc ?: piece->copied_tsc));
	}
	feed(w, piece, done, size);
	/* Tools that write perf.data need not count offsets at all. */
	if (next && next->offset > piece->offset + piece->bytes.size)
		cutter_lose(w->cutter, GAP_LOST, time_of(w, piece->copied_tsc));
}

/* From the last PSB on, without what may be padding. Its TSC makes it unique. */
static struct bytes last_segment(struct bytes bytes)
{
	size_t end = bytes.size, start = end;

	while (end && bytes.size - end < PADDING_BYTES - 1 && bytes.data[end - 1] == 0)
		end--;
	for (size_t at = end - MIN(end, TAIL_BYTES); at < end; at += PSB_BYTES) {
		struct psb_status status;

		at += psb_find((struct bytes){ bytes.data + at, end - at });
		if (at < end && psb_parse((struct bytes){ bytes.data + at, end - at }, &status))
			start = at;
	}
	return start < end ? (struct bytes){ bytes.data + start, end - start } : (struct bytes){};
}

/*
 * perf copies only the new bytes if it can tell that the old ones are intact. Offsets then join up, but for
 * a multiple of the buffer's size. Otherwise it copies all that it may, and its offsets mean nothing.
 */
static bool snapshot_joins(const PerfAux *aux, const struct aux_piece *piece, const struct aux_piece *next)
{
	uint64_t padding = next->bytes.size < aux->largest_piece_bytes ? overhang(piece, next) % PAGE_BYTES
								       : overhang(piece, next);

	return padding < MIN(PADDING_BYTES, piece->bytes.size);
}

/* perf stops the trace to copy it. */
static uint64_t snapshot_tsc(const PerfAux *aux, const struct aux_piece *piece)
{
	const struct aux_stop *stops = (const struct aux_stop *)aux->stops->data;
	size_t count = FIRST_WHERE(i, aux->stops->len, stops[i].tsc > piece->copied_tsc);

	return count && stops[count - 1].tsc ? stops[count - 1].tsc : piece->copied_tsc;
}

/* How many bytes at the start of `next` end with the same trace as `piece`, or 0. */
static size_t repeated_bytes(const struct aux_piece *piece, const struct aux_piece *next)
{
	struct bytes tail = last_segment(piece->bytes);
	const uint8_t *again =
		tail.size ? memmem(next->bytes.data, next->bytes.size, tail.data, tail.size) : NULL;

	if (!again)
		return 0;

	size_t size = again + tail.size - next->bytes.data;

	/* Zeros that both have may be the end of a packet. */
	for (size_t at = tail.data + tail.size - piece->bytes.data;
	     at < piece->bytes.size && size < next->bytes.size && !next->bytes.data[size]; at++)
		size++;
	return size;
}

/* A snapshot ends between packets, so its padding does no harm. Returns how much of `next` repeats it. */
static size_t write_snapshot(const struct writer *w, const struct aux_piece *piece, size_t from,
			     const struct aux_piece *next)
{
	size_t repeated = next ? repeated_bytes(piece, next) : 0;
	uint64_t stop_tsc = time_of(w, snapshot_tsc(w->aux, piece));

	feed(w, piece, from, piece->bytes.size);
	if (repeated || (next && snapshot_joins(w->aux, piece, next))) {
		cutter_flush(w->cutter, stop_tsc);
		cutter_pause(w->cutter, GAP_NOT_TRACED, time_of(w, piece->copied_tsc));
	} else if (next) {
		cutter_lose(w->cutter, GAP_OVERWRITTEN, stop_tsc);
	}
	return repeated;
}

/* When the trace last stopped, if the kernel said so, or else the first time that is surely after that. */
static uint64_t end_of(const PerfAux *aux, bool snapshot)
{
	const struct aux_piece *last = &g_array_index(aux->pieces, struct aux_piece, aux->pieces->len - 1);
	bool stopped_there = last->offset + last->bytes.size - aux->last_stop.offset < PADDING_BYTES;

	if (snapshot)
		return snapshot_tsc(aux, last);
	return stopped_there && aux->last_stop.tsc ? aux->last_stop.tsc : last->copied_tsc;
}

uint64_t perf_aux_start_tsc(const PerfAux *aux)
{
	const struct aux_piece *first =
		aux->pieces->len ? &g_array_index(aux->pieces, struct aux_piece, 0) : NULL;
	size_t at = first ? psb_find(first->bytes) : 0;
	struct psb_status status;

	if (!first || first->offset ||
	    !psb_parse((struct bytes){ first->bytes.data + at, first->bytes.size - at }, &status) ||
	    !status.has_tsc)
		return UINT64_MAX;
	return tsc_extend(status.tsc, first->copied_tsc);
}

void perf_aux_write(const PerfAux *aux, Input *input, bool snapshot, Draft *draft, uint32_t lane)
{
	if (aux->pieces->len == 0)
		return;

	Manifest *manifest = draft_manifest(draft);
	struct writer w = { aux, input, draft_cutter(draft, lane), manifest->timed, 0 };
	const struct aux_piece *pieces = (const struct aux_piece *)aux->pieces->data;
	uint64_t end_tsc = time_of(&w, end_of(aux, snapshot));

	if (snapshot && pieces[0].offset)
		cutter_lose(w.cutter, GAP_OVERWRITTEN, 0);
	/* The driver can overwrite what perf has yet to read, and perf then reads the same bytes twice. */
	if (!snapshot && !manifest->per_thread)
		cutter_drop_repeats(w.cutter);
	for (size_t i = 0, repeated = 0; i < aux->pieces->len; i++) {
		const struct aux_piece *next = i + 1 < aux->pieces->len ? &pieces[i + 1] : NULL;

		if (snapshot)
			repeated = write_snapshot(&w, &pieces[i], repeated, next);
		else
			write_streamed(&w, &pieces[i], next);
	}
	if (!manifest->per_thread && (snapshot || !manifest->filtered))
		cutter_lose(w.cutter, GAP_NONE, end_tsc);
	manifest->end_tsc = MAX(manifest->end_tsc, end_tsc);
}
