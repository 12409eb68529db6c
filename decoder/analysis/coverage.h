/* Accounts for all of each lane's time: it was decoded, idle, or a gap with a cause. */
#pragma once

#include "decoder/threads/merge.h"

struct lane_coverage {
	uint32_t lane;
	uint64_t decoded_ns, idle_ns;
	uint64_t gap_ns[GAP_CAUSES]; /* a pause counts as not traced, though it is no gap in a thread */
	uint64_t gaps[GAP_CAUSES];
	struct flow_statistics statistics;
};

struct coverage {
	GArray *lanes; /* struct lane_coverage, ascending */
	GPtrArray *bad_images; /* whose code was missing or wrong, by path */
};

struct coverage coverage_measure(Workers *workers, const struct selection *selection);
void coverage_clear(struct coverage *coverage);

void flow_statistics_add(struct flow_statistics *sum, const struct flow_statistics *more);
