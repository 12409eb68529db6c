/* A perf event and the buffer that the kernel writes its records into. One thread per buffer. */
#pragma once

#include <linux/perf_event.h>

#include "bundle/reader.h"

#define PAGE_BYTES 4096

typedef struct PerfBuffer {
	int fd;
	struct perf_event_mmap_page *page;
	size_t data_bytes;
	uint8_t *seam; /* holds a record that wraps around the end */
} PerfBuffer;

/*
 * Opens an event on all of a CPU, or on what `cgroup_fd` runs there unless that is -1. Every record gets a
 * time. `data_bytes` is 0 or a power of two. An error's code is ENODEV if the CPU is offline.
 */
[[nodiscard]] struct error *perf_buffer_open(struct perf_event_attr attr, unsigned cpu, int cgroup_fd,
					     size_t data_bytes, PerfBuffer **out);
void perf_buffer_free(PerfBuffer *buffer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfBuffer, perf_buffer_free)

/* Maps part of the event, with the remedy for the locked-memory limit. */
[[nodiscard]] struct error *perf_buffer_map(const PerfBuffer *buffer, size_t offset, size_t size,
					    int protection, void **out);

struct perf_record {
	uint32_t type;
	uint16_t misc;
	uint64_t time_ns;
	struct bytes body; /* of a sample, its raw data; valid during the visit */
};

void perf_buffer_drain(PerfBuffer *buffer, void (*visit)(void *context, const struct perf_record *record),
		       void *context);
