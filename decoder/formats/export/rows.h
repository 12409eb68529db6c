/* The tracks of a timeline. Each is declared to the viewer when it is first asked for. */
#pragma once

#include "decoder/formats/export/viewer.h"

/* Perfetto counts a track's depth in a byte, and silently starts over when that is full. */
#define ROW_MAX_DEPTH 250

typedef struct Rows Rows;

/* Threads are named as they were at `tsc`. */
Rows *rows_new(const Trace *trace, uint64_t tsc, Captions *captions, struct viewer *viewer);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* The thread's own row, or one of those that continue it downwards. */
const struct row *row_of_calls(Rows *rows, const struct thread *thread, uint32_t depth);
/* Another row of the thread. `purpose` is a string literal. */
const struct row *row_of_thread(Rows *rows, const struct thread *thread, const char *purpose);
/* `purpose` is a string literal, and "" for the lane's schedule. */
const struct row *row_of_lane(Rows *rows, uint32_t lane, const char *purpose);
const struct row *row_of_machine(Rows *rows, const char *name);
