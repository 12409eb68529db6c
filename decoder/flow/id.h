/*
 * An id is a position in the trace, so it is the same for any selection and any number of workers.
 * "3.120.4711" is instruction 4711 of the unit that starts at chunk 120 of lane 3; "3.120.e5" is the event of
 * that unit's span 5; "3.h9000.e5" is the same in the hole that starts 9000 ticks into the bundle.
 */
#pragma once

#include "decoder/flow/flow.h"

#define ID_TEXT_BYTES 56

struct id {
	uint32_t lane;
	bool in_hole, is_event;
	uint64_t unit;
	uint64_t ordinal;
};

struct id id_of_insn(const struct flow *flow, uint64_t insn);
struct id id_of_event(const Trace *trace, const struct flow *flow, const struct span *span);
bool id_equal(const struct id *a, const struct id *b);

/* Whether they are equal but for their ordinals. */
static inline bool id_same_prefix(const struct id *a, const struct id *b)
{
	return a->unit == b->unit && a->lane == b->lane && a->in_hole == b->in_hole &&
	       a->is_event == b->is_event;
}

/* Returns the length. */
size_t id_format(const struct id *id, char out[ID_TEXT_BYTES]);
[[nodiscard]] struct error *id_parse(const char *text, struct id *out);

/* What an id names. */
struct id_target {
	struct unit unit;
	const struct thread *thread; /* NULL for an event without an owner */
	uint64_t tsc;
	struct time_bounds bounds;
	size_t span; /* its index in the flow */
};

/* Decodes the id's unit. Fails if the bundle has no such position. */
[[nodiscard]] struct error *id_resolve(const Trace *trace, const struct id *id, struct id_target *out);
