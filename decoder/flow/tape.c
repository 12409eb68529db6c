#include "decoder/flow/tape.h"

struct tape tape_start(struct flow *flow, GArray *spans)
{
	struct tape tape = { .flow = flow, .spans = g_array_set_size(spans, 0) };

	flow->span_count = flow->step_count = flow->tick_count = 0;
	tape_reserve(&tape, 1, 2);
	tape_tick(&tape, (struct tick){ .tsc = flow->unit.from_tsc, .kind = TICK_FIRM });
	return tape;
}

void tape_reserve(struct tape *tape, size_t steps, size_t ticks)
{
	struct flow *flow = tape->flow;

	tape->step_limit = flow->step_count + steps;
	if (tape->step_limit > flow->step_room)
		flow->steps = g_renew(struct step, flow->steps, flow->step_room = 2 * tape->step_limit);
	if (flow->tick_count + ticks > flow->tick_room)
		flow->ticks =
			g_renew(struct tick, flow->ticks, flow->tick_room = 2 * (flow->tick_count + ticks));
	tape->frozen_ticks = flow->tick_count;
}

void tape_tick(struct tape *tape, struct tick tick)
{
	struct flow *flow = tape->flow;

	if (tick.kind == TICK_LOOSE && (!tape->running || tape->synchronising))
		tick.kind = TICK_FIRM;
	tick.insn = tally_insns(tape->tally);
	/* Of the ticks in a pause, only the first and the last say anything. */
	if (tick.kind == TICK_FIRM && !tape->running)
		while (flow->tick_count >= tape->frozen_ticks + 2 &&
		       flow->ticks[flow->tick_count - 2].kind == TICK_FIRM)
			flow->tick_count--;
	flow->ticks[flow->tick_count++] = tick;
}

struct draft_span *tape_open(struct tape *tape, struct span span)
{
	struct draft_span draft = {
		.span = span, .tally = tape->tally, .first_slice = NO_SLICE, .last_slice = NO_SLICE
	};

	draft.span.first_step = tape->flow->step_count;
	draft.span.first_tick = tape->frozen_ticks = tape->flow->tick_count;
	draft.span.first_insn = tally_insns(tape->tally);
	tape->running = span.state == SPAN_RUNNING;
	g_array_append_val(tape->spans, draft);
	return tape_last(tape);
}

void tape_retract(struct tape *tape, struct tape_mark mark)
{
	const struct draft_span *last = tape_last(tape);
	struct flow *flow = tape->flow;

	if (mark.step_count < last->span.first_step)
		mark = (struct tape_mark){ last->span.first_step, last->tally };
	flow->step_count = mark.step_count;
	tape->tally = mark.tally;
	for (size_t i = flow->tick_count - 1; flow->ticks[i].insn > tally_insns(mark.tally); i--)
		flow->ticks[i].insn = tally_insns(mark.tally);
}
