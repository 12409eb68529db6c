/* How fast a counter has grown in the last 5 to 10 seconds. */
#pragma once

#include "recorder/timebase.h"

#define RATE_WINDOW_NS (5 * NS_PER_SECOND)

struct rate {
	struct rate_sample {
		uint64_t ns, count;
	} older, newer;
	double per_second;
};

static inline void rate_update(struct rate *rate, uint64_t count)
{
	struct rate_sample now = { clock_now_ns(CLOCK_MONOTONIC), count };

	if (now.ns - rate->newer.ns > RATE_WINDOW_NS || !rate->newer.ns) {
		rate->older = rate->newer.ns ? rate->newer : now;
		rate->newer = now;
	}
	if (now.ns > rate->older.ns)
		rate->per_second =
			(double)(now.count - rate->older.count) * 1e9 / (double)(now.ns - rate->older.ns);
}
