#include "recorder/conversion.h"

#include <glib.h>

#define JUMP_NS 1000

static double lead_ns(const struct tsc_parameters *a, const struct tsc_parameters *b, uint64_t tsc)
{
	return (double)(int64_t)(tsc_to_perf_ns(a, tsc) - tsc_to_perf_ns(b, tsc));
}

/* The kernel's set_cyc2ns_scale() keeps the clock continuous, so the bend is where the two lines meet. */
bool conversion_follow(struct conversion *conversion, struct tsc_parameters next, uint64_t from_tsc,
		       uint64_t to_tsc)
{
	struct tsc_parameters old = conversion->now;
	double first_ns = lead_ns(&next, &old, from_tsc), last_ns = lead_ns(&next, &old, to_tsc);

	if (!next.time_mult || MIN(first_ns, last_ns) >= JUMP_NS || MAX(first_ns, last_ns) <= -JUMP_NS)
		return false;
	if (next.time_mult == old.time_mult && next.time_shift == old.time_shift)
		return true;

	double share = first_ns == last_ns ? 0 : CLAMP(first_ns / (first_ns - last_ns), 0, 1);
	uint64_t bend_tsc = from_tsc + (uint64_t)(share * (double)(to_tsc - from_tsc));

	*conversion = (struct conversion){ next, old, tsc_to_perf_ns(&next, bend_tsc) };
	return true;
}
