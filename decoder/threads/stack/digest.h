/* Turns the steps of one span into moves, a block at a time. */
#pragma once

#include "decoder/threads/stack/outline.h"

/*
 * A merge holds a flow for each lane, and a digest is twice the size of its flow. With more lanes than this
 * the workers make none, and the pass digests each span as it goes.
 */
#define DIGESTED_MAX_LANES 32

struct digestion {
	struct outline before; /* of the last step taken; a copy, since the cache changes */
	struct outlines *outlines;
	const struct flow *flow;
	const struct span *span;
	const struct step *step;
	uint32_t before_placement;
	uint64_t before_insn;
	struct pace pace;
	struct arrival destination;
	bool done;
};

/* Returns where the span starts. */
struct arrival digestion_begin(struct digestion *digestion, struct outlines *outlines,
			       const struct flow *flow, const struct span *span);
/* Appends the next moves, which may be none. Not once it is done. */
void digestion_continue(struct digestion *digestion, struct digest *digest);

struct digest *digest_new(void);
void digest_free(void *data);
