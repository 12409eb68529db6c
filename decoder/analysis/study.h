/* Follows chosen calls through a stack pass: their callees, their path and their waits. */
#pragma once

#include "decoder/analysis/account.h"
#include "decoder/analysis/detour.h"
#include "decoder/analysis/latency.h"

struct example {
	struct timed_call call;
	enum side side;
};

struct study {
	Callees *callees;
	Turns *turns;
	/* Of the calls that were followed: one that lies inside another is not. */
	uint64_t calls[SIDES];
	uint64_t insns[SIDES];
	struct time_parts parts[SIDES];
	/* Of the call on SIDE_OWN. */
	struct account account; /* its callees are those above */
	enum frame_end end;
	struct detour first_detour, longest_detour;
};

/* Adds the examples, which are struct example, to the usual path, and each to its side of the callees. */
void study_examples(Workers *workers, const GArray *examples, struct study *study);

/* After them, follows one call for as long as it lasts. Its duration and parts need not be known. */
void study_call(Workers *workers, const struct timed_call *call, struct study *study);

/* A selection from here on shows a frame that opens at `tsc` as it opens. */
static inline uint64_t just_before(uint64_t tsc)
{
	return tsc - (tsc > 0);
}
