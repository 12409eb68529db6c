/* One CPU's intel_pt event and its AUX buffer. One thread per event. */
#pragma once

#include "recorder/timebase.h"

struct pt_setup {
	struct perf_event_attr attr;
	int cgroup_fd; /* or -1 */
	size_t buffer_bytes;
	bool overwrite;
};

typedef struct PtEvent {
	unsigned cpu;
	PerfBuffer *records;
	const uint8_t *aux;
	size_t aux_bytes;
} PtEvent;

/* It starts off. */
[[nodiscard]] struct error *pt_event_open(const struct pt_setup *setup, unsigned cpu, PtEvent **out);
void pt_event_free(PtEvent *event);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PtEvent, pt_event_free)

void pt_event_enable(PtEvent *event);
void pt_event_disable(PtEvent *event);

/* How far the trace has been published. It moves only at the watermark and when tracing stops. */
uint64_t pt_event_head(const PtEvent *event);

/* The bytes from `position` on, up to `size` or the end of the buffer. */
struct bytes pt_event_bytes(const PtEvent *event, uint64_t position, size_t size);

struct pt_hole {
	uint64_t position;
	uint64_t start_tsc, end_tsc;
	bool hides_others; /* a thread other than the caller may have run in it */
};

/* Stops the trace and starts it again, which publishes it, and revives it after a full buffer. */
struct pt_hole pt_event_blink(PtEvent *event);
