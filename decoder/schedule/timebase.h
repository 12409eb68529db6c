/* TSC values as people read them: nanoseconds from the start of the bundle, and wall-clock time. */
#pragma once

#include "bundle/manifest.h"

struct clock_pair {
	uint64_t tsc;
	uint64_t wall_ns;
};

struct timebase {
	bool timed; /* false: the trace has no time, and every TSC is 0 */
	struct tsc_parameters parameters;
	uint64_t origin_ns; /* on the perf clock */
	GArray *pairs; /* struct clock_pair, by TSC */
};

/* Negative before the start. Take a duration as the difference of two of these, so that parts add up. */
static inline int64_t timebase_ns(const struct timebase *timebase, uint64_t tsc)
{
	return (int64_t)(tsc_to_perf_ns(&timebase->parameters, tsc) - timebase->origin_ns);
}

/* The first TSC value that reads `ns` or more. */
uint64_t timebase_tsc(const struct timebase *timebase, uint64_t ns);

/* The TSC ticks in a duration, and back. */
uint64_t timebase_ticks(const struct timebase *timebase, uint64_t duration_ns);
uint64_t timebase_duration_ns(const struct timebase *timebase, uint64_t ticks);

/* Nanoseconds since 1970. Both return false if the bundle holds no wall-clock time. */
bool timebase_wall_ns(const struct timebase *timebase, uint64_t tsc, uint64_t *out_ns);
bool timebase_tsc_of_wall(const struct timebase *timebase, uint64_t wall_ns, uint64_t *out_tsc);

/* "2027-01-02T13:07:59.123456789Z" */
#define WALL_TEXT_BYTES 40
void wall_format(uint64_t wall_ns, char out[WALL_TEXT_BYTES]);
