/*
 * Turns what an engine finds in a segment into spans: it knows who runs and which code lies where, and what
 * to do when the way is lost. The walker and libipt both drive it, which is why their results are alike. It
 * holds no memory of its own, so a copy of it is a checkpoint.
 */
#pragma once

#include "decoder/flow/owners.h"
#include "decoder/flow/segment.h"
#include "decoder/flow/targets.h"
#include "decoder/flow/view.h"

struct builder {
	const Trace *trace;
	struct target *targets;
	struct tape tape;
	struct feed feed;
	struct owners owners;

	bool in_kernel;
	struct view views[2]; /* by in_kernel */
	uint32_t view_changes; /* positions that were kept from before a change must be looked up again */
	const struct thread *user_thread;

	uint64_t ip; /* where the last of the calls below led */
	struct position
		position; /* the same; NODE_NONE if there is no code, which is a gap only once it runs */
	struct span last_gap; /* in this segment; it has hidden calls from us */
};

static inline enum span_state builder_state(const struct builder *builder)
{
	return tape_last(&builder->tape)->span.state;
}

/* Reads the PSB+ of the segment at the feed, and takes on the state that it gives. */
void builder_begin_segment(struct builder *builder, const struct segment *segment);

/* While running. */
void builder_jump(struct builder *builder, uint64_t ip);
void builder_switch_stack(struct builder *builder);
/* Follows a change of the address space, after the clock has moved. */
void builder_update_view(struct builder *builder);
/* The code at builder->ip had to run, and there is none. */
void builder_miss_code(struct builder *builder);
/* A compressed return found no call. Returns false unless an earlier gap explains that. */
bool builder_miss_call(struct builder *builder);

/* Starts a span in the present state. */
void builder_event(struct builder *builder, enum span_event event, uint64_t ip, uint64_t payload);
/* `event` is EVENT_PAUSE, or EVENT_INTERRUPT with the address that had not yet run. */
void builder_pause(struct builder *builder, enum span_event event, uint64_t ip);
/* Tracing is on at `ip`. The state is then running, or a gap. */
void builder_resume(struct builder *builder, uint64_t ip);
/* `ip` is 0 if the gap has no place. */
void builder_gap(struct builder *builder, enum gap_cause cause, uint64_t ip);

/* In a gap: skips packets until the state is another. Returns false at the end of the segment. */
bool builder_skip(struct builder *builder);
