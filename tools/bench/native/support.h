/* What the benchmark's programs share. They are short-lived, so they exit on any failure. */
#pragma once

#include "bundle/bundle.h"
#include "bundle/record.h"

void exit_on_error(struct error *err);

/* The CPU time of the whole process so far. */
double cpu_seconds(void);

/* The raw bytes of the chunks from `first` up to `end`. */
GByteArray *read_chunks(Stream *stream, size_t first, size_t end);

/* A whole stream as an array of struct record in time order. What they borrow from is never freed. */
GArray *read_records(Stream *stream);
