/* One of the kernel's perf records, as found in a perf.data and in LLDB's context switch files. */
#pragma once

#include "bundle/clock.h"
#include "bundle/reader.h"
#include "decoder/formats/perf_layout.h"

#define CPU_UNKNOWN UINT32_MAX

struct perf_event {
	uint32_t type;
	uint16_t misc;
	struct bytes body; /* all after the header */
	/* Set by perf_event_identify(). */
	int32_t pid, tid; /* of the thread that was running, or TID_UNKNOWN */
	uint32_t cpu;
	uint64_t tsc; /* 0 if it has no time */
};

/* Takes the next record. Returns false, and leaves `r` alone, if what is there is not a whole one. */
bool perf_event_read(struct reader *r, struct perf_event *out);

/* Reads the fields that `sample_type` puts at the end of the body. Without a clock, times are 0. */
void perf_event_identify(struct perf_event *event, uint64_t sample_type, const struct tsc_parameters *clock);

/* Times from before the TSC started, such as perf's 0 for "from the start", become 0. */
uint64_t perf_time_to_tsc(const struct tsc_parameters *clock, uint64_t ns);
