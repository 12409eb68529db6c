/* Takes from an overwriting event what the last snapshot did not. One thread per event. */
#pragma once

#include "recorder/pt_event.h"
#include "recorder/pt_writer.h"

struct pt_overwrite {
	PtEvent *event;
	PtWriter *writer;
	uint64_t head; /* at the last snapshot */
	uint64_t fingerprint; /* of the bytes before it */
	uint64_t stopped_tsc; /* 0 while tracing */
	uint64_t resumed_tsc;
	uint64_t oldest_tsc; /* as of the last survey; 0 until the buffer wraps */
	unsigned ticks;
};

struct pt_overwrite pt_overwrite_new(PtEvent *event, PtWriter *writer);

/* Call it every tick. Now and then it looks how far back the buffer goes, without stopping the trace. */
void pt_overwrite_survey(struct pt_overwrite *overwrite);

/* Stops the trace. */
void pt_overwrite_hold(struct pt_overwrite *overwrite);

/* Copies the held trace, starts tracing again and writes the copy. */
void pt_overwrite_take(struct pt_overwrite *overwrite);
