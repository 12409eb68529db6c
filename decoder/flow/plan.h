/* Turns a segment's packets into the tokens and stops of its sketch. */
#pragma once

#include "decoder/flow/sketch.h"

/* A guess that holds from its time until the space next changes. */
struct epoch {
	struct guess guess;
	uint64_t end_tsc;
};

/* For the segments of one unit, in order. */
struct planner {
	const struct atlas *atlas;
	const GArray *slices;
	struct packet_clock clock; /* as the unit starts */
	uint64_t tags[2]; /* of the last guesses, by ip_is_kernel() */
	struct epoch epochs[2]; /* likewise, of the last that were tried */
};

/* The sketch's lists must be empty, with room for a token for each byte and each stop. */
void plan_sketch(struct planner *planner, const struct segment *segment, struct sketch *sketch);
