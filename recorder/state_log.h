/* Writes the state stream, and remembers enough of it to start every span with a checkpoint. One thread. */
#pragma once

#include "recorder/images.h"
#include "recorder/processes.h"

typedef struct StateLog StateLog;

/* The stream starts at `tsc`. */
StateLog *state_log_new(Ring *ring, Images *images, uint64_t tsc);
void state_log_free(StateLog *log);

struct record_sink state_log_sink(StateLog *log);
Processes *state_log_processes(StateLog *log);

/* Writes what is held, with the wall clock, as complete until `tsc`. If the span is full, starts the next. */
void state_log_flush(StateLog *log, uint64_t tsc);
