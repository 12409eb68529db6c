/* A flow as it is being written: steps, ticks, and spans that have no times or owners yet. */
#pragma once

#include "decoder/flow/flow.h"

/* Instructions and calls share a word, so that a step costs one addition. */
#define TALLY_CALL_SHIFT 40

static inline uint64_t tally_of(uint64_t insns, uint64_t calls)
{
	return calls << TALLY_CALL_SHIFT | insns;
}

static inline uint64_t tally_insns(uint64_t tally)
{
	return tally & ((1ULL << TALLY_CALL_SHIFT) - 1);
}

#define NO_SLICE (-1)

struct draft_span {
	struct span span; /* its state, its event and where it starts */
	uint64_t tally; /* at its start */
	uint32_t switches; /* of stacks, since its chain began: see owners.h */
	int32_t first_slice, last_slice; /* those that it may belong to, or NO_SLICE to go by time */
};

struct tape {
	struct flow *flow;
	GArray *spans; /* struct draft_span */
	uint64_t tally;
	size_t step_limit; /* bounds the work that a segment can cause */
	size_t frozen_ticks; /* these are no longer merged into */
	bool running; /* the last span is */
	bool synchronising; /* in a PSB+, before which the CPU flushes its buffers */
};

/* Starts an empty flow, with a tick at the start of its unit. */
struct tape tape_start(struct flow *flow, GArray *spans);

/* Makes room for this many more; steps beyond them are refused. */
void tape_reserve(struct tape *tape, size_t steps, size_t ticks);

static inline bool tape_step(struct tape *tape, struct step step, uint64_t tally)
{
	if (tape->flow->step_count >= tape->step_limit)
		return false;
	tape->flow->steps[tape->flow->step_count++] = step;
	tape->tally += tally;
	return true;
}

/* Takes the time and kind from `tick`. */
void tape_tick(struct tape *tape, struct tick tick);

/* Starts a span with the state, event and details of `span`. */
struct draft_span *tape_open(struct tape *tape, struct span span);

/* NULL before the first. */
static inline struct draft_span *tape_last(const struct tape *tape)
{
	return tape->spans->len ? &g_array_index(tape->spans, struct draft_span, tape->spans->len - 1) : NULL;
}

struct tape_mark {
	size_t step_count;
	uint64_t tally;
};

/* Takes back the steps since the mark, but none from before the last span. */
void tape_retract(struct tape *tape, struct tape_mark mark);
