/* The last step of decoding a unit: gives the tape's spans their times and owners. */
#pragma once

#include "decoder/flow/tape.h"

/* A time inside a unit at which the recorder had tracing off. */
struct outage {
	uint64_t from_tsc, to_tsc;
	enum gap_cause cause;
};

/* `outages` is in time order. Spans without instructions are divided among the slices that they overlap. */
void tape_settle(struct tape *tape, const GArray *slices, const GArray *outages);
