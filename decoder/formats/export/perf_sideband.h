/* A bundle's state as perf's records, with the code that the exported trace needs. */
#pragma once

#include "decoder/formats/export/perf_writer.h"
#include "decoder/formats/usage.h"

/* Threads, processes and their mappings. */
void perf_sideband_write(struct perf_writer *writer, const Trace *trace, const Usage *usage);
/* The kernel: a kcore_dir, and a patch for each change. */
void perf_sideband_write_kernel(struct perf_writer *writer, const Trace *trace, const Usage *usage);

void perf_sideband_name(struct perf_writer *writer, const struct task_record *task, uint64_t tsc);
void perf_sideband_map(struct perf_writer *writer, const struct map_record *map, uint64_t tsc,
		       const char *path);
