/*
 * Units tile each lane's time and decode independently. One is a chunk of PT with the chunks that continue
 * it; or it is a hole, a stretch without PT. They are the same whatever is selected.
 */
#pragma once

#include "decoder/flow/trace.h"

struct unit {
	uint32_t lane;
	enum gap_cause hole; /* GAP_NONE for PT */
	size_t first_chunk; /* in the lane's STREAM_PT; for a hole, the chunk that follows */
	size_t chunks; /* 0 for a hole */
	uint64_t sequence; /* of the first chunk: with the lane, the stable name of PT */
	uint64_t from_tsc, to_tsc;
};

/* The first unit that ends at or after `tsc`, and the last that starts at or before it. False if none does.
 */
bool unit_first(const Trace *trace, uint32_t lane_number, uint64_t tsc, struct unit *out);
bool unit_last(const Trace *trace, uint32_t lane_number, uint64_t tsc, struct unit *out);
bool unit_named(const Trace *trace, uint32_t lane_number, uint64_t sequence, struct unit *out);

/* Move in place, or return false at the lane's end. */
bool unit_next(const Trace *trace, struct unit *unit);
bool unit_previous(const Trace *trace, struct unit *unit);

bool unit_equal(const struct unit *a, const struct unit *b);
