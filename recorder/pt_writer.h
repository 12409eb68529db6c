/*
 * The path from one CPU's raw PT to its ring files: cuts it, leaves out the recorder's own work and what the
 * CPU budget cannot pay for, and compresses the rest. It needs no PT hardware. One thread per writer.
 */
#pragma once

#include "bundle/cutter.h"
#include "recorder/cpu_budget.h"
#include "recorder/ring.h"

typedef struct PtWriter PtWriter;

/* `budget` may be NULL. */
PtWriter *pt_writer_new(Ring *ring, uint32_t cpu, struct cpu_budget *budget);
void pt_writer_free(PtWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PtWriter, pt_writer_free)

/* From `tsc` on, the CPU runs one of the recorder's threads, or not. It comes before the PT of that time. */
void pt_writer_note_owner(PtWriter *writer, uint64_t tsc, bool is_recorder);
/* Tracing stopped at `tsc`. It comes before the owners after that time, and before the PT up to it. */
void pt_writer_note_stop(PtWriter *writer, uint64_t tsc);

void pt_writer_feed(PtWriter *writer, struct bytes bytes, uint64_t near_tsc);
/* For flushes, pauses and losses. */
Cutter *pt_writer_cutter(PtWriter *writer);
/* As track_rest(). */
void pt_writer_rest(PtWriter *writer);

struct pt_figures {
	uint64_t traced_bytes; /* what the CPU wrote */
	uint64_t kept_bytes, stored_bytes; /* before and after compression */
	uint64_t shed_segments;
	uint64_t last_tsc; /* of the newest chunk */
};

const struct pt_figures *pt_writer_figures(const PtWriter *writer);
