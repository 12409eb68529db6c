/* The fast engine: follows packets through the graph, and remembers each path that it takes. */
#pragma once

#include "decoder/flow/sketch.h"

/*
 * Decodes the segment at the builder's feed; `sketch` may be NULL. Returns false, with the builder in no
 * useful state, if the segment holds something that only libipt knows, or does not fit the code.
 */
bool walker_run(struct stride_table *strides, struct sketch *sketch, struct builder *builder,
		const struct segment *segment);
