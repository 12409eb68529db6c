/* Turns the steps of one span into moves, a block at a time. */
#pragma once

#include "decoder/threads/stack/outline.h"

struct digestion {
	Outlines *outlines;
	const struct step *step, *end; /* what is left of the span */
	uint64_t insn; /* where `step` starts */
	struct pace pace;
	struct arrival destination;
};

static inline bool digestion_is_done(const struct digestion *digestion)
{
	return digestion->step == digestion->end;
}

/* Returns where the span starts. */
struct arrival digestion_begin(struct digestion *digestion, struct outlines *outlines,
			       const struct flow *flow, const struct span *span);
/* Appends the next moves, which may be none. Not once it is done. */
void digestion_continue(struct digestion *digestion, struct digest *digest);

struct digest *digest_new(void);
void digest_free(void *data);
