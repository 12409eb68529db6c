/* The fast engine: follows packets through the graph, and remembers each path that it takes. */
#pragma once

#include "decoder/flow/stride.h"

/* A segment's instructions end where the next segment's begin. */
struct segment {
	const uint8_t *end;
	bool has_next_ip;
	uint64_t next_ip;
};

/*
 * Decodes the segment at the builder's feed. Returns false, with the builder in no useful state, if the
 * segment holds something that only libipt knows, or does not fit the code.
 */
bool walker_run(struct stride_table *strides, struct builder *builder, const struct segment *segment);
