/* Turns a segment's packets into the tokens and stops of its sketch. */
#pragma once

#include "decoder/flow/sketch.h"

/* For the segments of one unit, in order. */
struct planner {
	const struct atlas *atlas;
	const GArray *slices;
	struct packet_clock clock; /* as the unit starts */
	uint64_t tags[2]; /* of the last guesses, by ip_is_kernel() */
};

/* The sketch's lists must be empty, with room for a token for each byte and each stop. */
void plan_sketch(struct planner *planner, const struct segment *segment, struct sketch *sketch);
