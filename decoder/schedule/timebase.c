#include "decoder/schedule/timebase.h"

#include <inttypes.h>
#include <time.h>

#include "bundle/search.h"

uint64_t timebase_ticks(const struct timebase *timebase, uint64_t duration_ns)
{
	unsigned __int128 ticks = ((unsigned __int128)duration_ns << timebase->parameters.time_shift) /
				  timebase->parameters.time_mult;

	return MIN(ticks, UINT64_MAX);
}

uint64_t timebase_duration_ns(const struct timebase *timebase, uint64_t ticks)
{
	return tsc_to_perf_ns(&timebase->parameters, ticks) - timebase->parameters.time_zero;
}

uint64_t timebase_tsc(const struct timebase *timebase, uint64_t ns)
{
	uint64_t uptime_ns = timebase->origin_ns - timebase->parameters.time_zero;

	if (ns > UINT64_MAX - uptime_ns || timebase_ticks(timebase, uptime_ns + ns) == UINT64_MAX)
		return UINT64_MAX;
	return tsc_from_perf_ns(&timebase->parameters, timebase->origin_ns + ns);
}

static const struct clock_pair *pair_at(const struct timebase *timebase, size_t index)
{
	return &g_array_index(timebase->pairs, struct clock_pair, index);
}

static uint64_t wall_by_pair(const struct timebase *timebase, const struct clock_pair *pair, uint64_t tsc)
{
	return pair->wall_ns + (tsc_to_perf_ns(&timebase->parameters, tsc) -
				tsc_to_perf_ns(&timebase->parameters, pair->tsc));
}

bool timebase_wall_ns(const struct timebase *timebase, uint64_t tsc, uint64_t *out_ns)
{
	if (!timebase->pairs->len)
		return false;

	size_t index = FIRST_WHERE(i, timebase->pairs->len - 1, pair_at(timebase, i + 1)->tsc > tsc);

	*out_ns = wall_by_pair(timebase, pair_at(timebase, index), tsc);
	return true;
}

/* A clock that was set back reads a time twice: this gives the first. One that it skipped gives the step. */
bool timebase_tsc_of_wall(const struct timebase *timebase, uint64_t wall_ns, uint64_t *out_tsc)
{
	size_t count = timebase->pairs->len, index = 0;

	if (!count)
		return false;
	while (index + 1 < count &&
	       wall_by_pair(timebase, pair_at(timebase, index), pair_at(timebase, index + 1)->tsc) <= wall_ns)
		index++;

	const struct clock_pair *pair = pair_at(timebase, index);
	int64_t ns = (int64_t)((uint64_t)timebase_ns(timebase, pair->tsc) + (wall_ns - pair->wall_ns));

	*out_tsc = MAX(ns < 0 ? 0 : timebase_tsc(timebase, ns), index ? pair->tsc : 0);
	return true;
}

void wall_format(uint64_t wall_ns, char out[WALL_TEXT_BYTES])
{
	time_t seconds = (time_t)(wall_ns / NS_PER_SECOND);
	struct tm fields;
	size_t length = strftime(out, WALL_TEXT_BYTES, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));

	g_snprintf(out + length, WALL_TEXT_BYTES - length, ".%09" PRIu64 "Z", wall_ns % NS_PER_SECOND);
}
