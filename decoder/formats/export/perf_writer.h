/* Writes the records of a perf.data with one intel_pt event, as the file "data" in a folder. */
#pragma once

#include "decoder/formats/append.h"
#include "decoder/formats/export/folder.h"
#include "decoder/formats/perf_layout.h"

struct perf_writer {
	Folder *folder;
	const Manifest *manifest;
	GByteArray *out; /* a record's fields are appended here */
	size_t record_offset;
	uint64_t written_bytes;
};

struct perf_writer perf_writer_start(Folder *folder, const Manifest *manifest);
/* Completes the file, and frees the writer's memory. */
void perf_writer_finish(struct perf_writer *writer);

void perf_writer_begin(struct perf_writer *writer, uint32_t type, uint16_t misc);
/* Appends a string, cut to what fits in a record. */
void perf_writer_text(struct perf_writer *writer, const char *text);
/* Ends one of the kernel's records with who and when. */
void perf_writer_end(struct perf_writer *writer, int32_t pid, int32_t tid, uint64_t tsc);

struct perf_queue {
	uint32_t index;
	int32_t tid;
	uint32_t cpu;
	uint64_t offset;
};

/* Takes away `trace`, which ends between packets, as the queue's next piece. */
void perf_writer_trace(struct perf_writer *writer, struct perf_queue *queue, GByteArray *trace, uint64_t tsc);
