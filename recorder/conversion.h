/* The perf clock as a function of the TSC. It bends once, when the kernel refines the TSC's rate after boot.
 */
#pragma once

#include "bundle/clock.h"

struct conversion {
	struct tsc_parameters now, before;
	uint64_t bend_ns; /* 0 without a bend */
};

static inline uint64_t conversion_tsc(const struct conversion *conversion, uint64_t perf_ns)
{
	return tsc_from_perf_ns(perf_ns < conversion->bend_ns ? &conversion->before : &conversion->now,
				perf_ns);
}

/* Takes on parameters that came into force between two times. False if the clock jumped, or has none. */
bool conversion_follow(struct conversion *conversion, struct tsc_parameters next, uint64_t from_tsc,
		       uint64_t to_tsc);
