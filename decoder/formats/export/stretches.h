/* Joins each lane's spans into threads' turns and into gaps, clipped to the selected time. */
#pragma once

#include "decoder/formats/export/shortlist.h"
#include "decoder/threads/merge.h"

struct stretch {
	struct interval time;
	const struct thread *thread; /* NULL if unknown, which only a gap's can be */
	uint64_t tsc; /* of its start */
	uint32_t lane;
	/* Of a gap, as in its first span; otherwise GAP_NONE. */
	enum gap_cause cause;
	uint64_t ip;
	const struct image *image;
};

/* A lane's turns come in time order, and so do its gaps. */
typedef void stretch_fn(void *context, const struct stretch *stretch);

typedef struct Stretches Stretches;

Stretches *stretches_new(const Trace *trace, const struct selection *selection, stretch_fn *take,
			 void *context);
void stretches_free(Stretches *stretches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stretches, stretches_free)

void stretches_add(Stretches *stretches, const struct merged_span *merged);
/* Hands over those that were still growing. */
void stretches_finish(Stretches *stretches);
