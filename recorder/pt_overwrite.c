#include "recorder/pt_overwrite.h"

#include <xxhash.h>

#include "bundle/psb.h"

#define TICKS_PER_SURVEY 4
#define SURVEY_POINTS 16

/* The kernel does not count wraps. This much holds a PSB with its time, so it cannot be written twice. */
#define FINGERPRINT_BYTES (64U << 10)

static uint8_t *aux_copy(const PtEvent *event, uint64_t position, size_t size)
{
	uint8_t *copy = g_malloc(size + 1);
	struct bytes first = pt_event_bytes(event, position, size);

	memcpy(copy, first.data, first.size);
	memcpy(copy + first.size, event->aux, size - first.size);
	return copy;
}

static uint64_t fingerprint_before(const PtEvent *event, uint64_t head)
{
	g_autofree uint8_t *copy = aux_copy(event, head - FINGERPRINT_BYTES, FINGERPRINT_BYTES);

	return XXH3_64bits(copy, FINGERPRINT_BYTES);
}

struct pt_overwrite pt_overwrite_new(PtEvent *event, PtWriter *writer)
{
	return (struct pt_overwrite){ event, writer, .fingerprint = fingerprint_before(event, 0) };
}

void pt_overwrite_survey(struct pt_overwrite *overwrite)
{
	const PtEvent *event = overwrite->event;
	uint64_t now_tsc = tsc_now(), oldest_tsc = now_tsc;

	if (overwrite->ticks++ % TICKS_PER_SURVEY)
		return;
	for (size_t position = 0; position < event->aux_bytes;
	     position += MAX(event->aux_bytes / SURVEY_POINTS, FINGERPRINT_BYTES)) {
		struct bytes live = pt_event_bytes(event, position, FINGERPRINT_BYTES);
		size_t offset = psb_find(live);
		struct psb_status status;

		if (offset == live.size)
			return;
		if (psb_parse((struct bytes){ live.data + offset, live.size - offset }, &status) &&
		    status.has_tsc)
			oldest_tsc = MIN(oldest_tsc, tsc_extend(status.tsc, now_tsc));
	}
	overwrite->oldest_tsc = oldest_tsc;
}

void pt_overwrite_hold(struct pt_overwrite *overwrite)
{
	if (overwrite->stopped_tsc)
		return;
	overwrite->stopped_tsc = tsc_now();
	pt_event_disable(overwrite->event);
}

void pt_overwrite_take(struct pt_overwrite *overwrite)
{
	PtEvent *event = overwrite->event;
	Cutter *cutter = pt_writer_cutter(overwrite->writer);
	uint64_t head = pt_event_head(event);
	size_t size = (head - overwrite->head) & (event->aux_bytes - 1);
	bool wrapped = fingerprint_before(event, overwrite->head) != overwrite->fingerprint;

	/* With the head inside the fingerprint, the bytes after it may be the last snapshot's. */
	if (wrapped && size < event->aux_bytes - FINGERPRINT_BYTES)
		size = event->aux_bytes;

	g_autofree uint8_t *copy = aux_copy(event, head - size, size);

	if (wrapped)
		cutter_lose(cutter, GAP_OVERWRITTEN, overwrite->resumed_tsc);
	else
		cutter_pause(cutter, GAP_NOT_TRACED, overwrite->resumed_tsc);
	overwrite->head = head;
	overwrite->fingerprint = fingerprint_before(event, head);
	overwrite->resumed_tsc = tsc_now();
	pt_event_enable(event);
	pt_writer_feed(overwrite->writer, (struct bytes){ copy, size }, overwrite->stopped_tsc);
	cutter_flush(cutter, overwrite->stopped_tsc);
	pt_writer_rest(overwrite->writer);
	overwrite->stopped_tsc = 0;
}
