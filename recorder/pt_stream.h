/* Drains a streaming event into a writer, with every hole and loss in its place. One thread per stream. */
#pragma once

#include "bundle/aux_record.h"
#include "recorder/pt_event.h"
#include "recorder/pt_writer.h"

struct pt_stream {
	PtEvent *event;
	PtWriter *writer;
	Timebase *timebase;
	uint64_t head, tail;
	uint64_t published_tsc;
	struct aux_record last_record;
	GQueue marks; /* what happened at positions not yet reached, oldest first */
	bool stalled; /* the buffer was full, and the kernel does not start again by itself */
	uint64_t losses;
};

/* Notes how far the trace is published. The schedule up to there can then be read. */
void pt_stream_look(struct pt_stream *stream);

/* Publishes all trace up to now, and looks. The writer is flushed when it gets there. */
void pt_stream_publish(struct pt_stream *stream);

/* Writes the next piece of what the last look saw. False when there is no more. */
bool pt_stream_take(struct pt_stream *stream);
