#include "recorder/pt_stream.h"

#include "bundle/search.h"

#define PIECE_BYTES (1U << 20)

struct mark {
	struct pt_hole hole;
	bool is_loss;
};

static int mark_compare(const void *a, const void *b, void *)
{
	const struct pt_hole *first = &((const struct mark *)a)->hole,
			     *second = &((const struct mark *)b)->hole;

	return COMPARE(first->position, second->position) ?: COMPARE(first->start_tsc, second->start_tsc);
}

static void mark_add(struct pt_stream *stream, struct mark mark)
{
	g_queue_insert_sorted(&stream->marks, g_memdup2(&mark, sizeof(mark)), mark_compare, NULL);
}

static void lose_at(struct pt_stream *stream, uint64_t position)
{
	stream->losses += !stream->stalled;
	stream->stalled = true;
	mark_add(stream, (struct mark){ { .position = position, .start_tsc = stream->published_tsc }, true });
}

struct look {
	struct pt_stream *stream;
	struct conversion conversion;
	bool lost_records;
};

static void record_visit(void *context, const struct perf_record *record)
{
	struct look *look = context;
	struct aux_record *aux = &look->stream->last_record;

	look->lost_records |= record->type == PERF_RECORD_LOST;
	if (record->type != PERF_RECORD_AUX)
		return;
	*aux = aux_record_read(record->body, aux);
	if (aux->size_bytes)
		look->stream->published_tsc = conversion_tsc(&look->conversion, record->time_ns);
	if (aux->ends_in_loss)
		lose_at(look->stream, aux->end_offset);
}

void pt_stream_look(struct pt_stream *stream)
{
	struct look look = { stream, timebase_conversion(stream->timebase), false };

	/* A record is written before its bytes are published, so no loss before this head is missed. */
	stream->head = pt_event_head(stream->event);
	perf_buffer_drain(stream->event->records, record_visit, &look);
	/* One of them may have told of a full buffer, and nothing is written after that. */
	if (look.lost_records)
		lose_at(stream, stream->head);
}

void pt_stream_publish(struct pt_stream *stream)
{
	struct pt_hole hole = pt_event_blink(stream->event);

	stream->stalled = false;
	pt_writer_note_stop(stream->writer, hole.start_tsc);
	mark_add(stream, (struct mark){ hole, false });
	pt_stream_look(stream);
}

static void mark_apply(const struct mark *mark, Cutter *cutter)
{
	if (mark->is_loss) {
		cutter_lose(cutter, GAP_LOST, mark->hole.start_tsc);
		return;
	}
	cutter_flush(cutter, mark->hole.start_tsc);
	if (mark->hole.hides_others)
		cutter_pause(cutter, GAP_NOT_TRACED, mark->hole.end_tsc);
}

/*
 * Whole pages only. The driver's pt_buffer_reset_markers() rounds the head and the room down separately, so
 * with any other tail it can put the stop mark a lap ahead: unread trace is then overwritten without a flag.
 */
static void give_back(const struct pt_stream *stream)
{
	/* Pairs with the kernel's perf_aux_output_begin(). */
	__atomic_store_n(&stream->event->records->page->aux_tail, stream->tail / PAGE_BYTES * PAGE_BYTES,
			 __ATOMIC_RELEASE);
}

bool pt_stream_take(struct pt_stream *stream)
{
	struct mark *mark = g_queue_peek_head(&stream->marks);

	if (mark && mark->hole.position <= stream->tail) {
		mark_apply(mark, pt_writer_cutter(stream->writer));
		g_free(g_queue_pop_head(&stream->marks));
		return true;
	}

	uint64_t end = mark ? MIN(mark->hole.position, stream->head) : stream->head;
	struct bytes piece =
		pt_event_bytes(stream->event, stream->tail, MIN(end - stream->tail, PIECE_BYTES));

	if (!piece.size)
		return false;
	pt_writer_feed(stream->writer, piece, tsc_now());
	stream->tail += piece.size;
	give_back(stream);
	return true;
}
