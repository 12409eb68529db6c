#include "decoder/threads/stack/replay.h"

#include "decoder/threads/stack/branch.h"
#include "decoder/threads/stack/crossing.h"

static inline void move_present(struct replay *replay, uint64_t tsc, uint64_t insn)
{
	struct stack *stack = &replay->strand->stack;

	stack->tsc = tsc;
	stack->insn = insn;
	stack->insns = replay->insn_base + insn;
	stack->ticks = replay->tick_base + tsc;
}

static void show(struct replay *replay)
{
	struct strand *strand = replay->strand;
	struct stack_pass *pass = strand->ledger->pass;

	replay->due_to_show = false;
	strand_show(strand);
	if (pass->span)
		pass->span(pass, &strand->stack, &replay->merged);
}

/* A neighbour on the lane that has no owner may have been this thread too. */
static bool is_blind(const struct flow *flow, size_t index)
{
	return index < flow->span_count && !flow->spans[index].thread && flow->spans[index].state == SPAN_GAP;
}

/* Leaves no moves at hand only at the end of the span. */
static void refill(struct replay *replay)
{
	while (replay->move == replay->end && !replay->digestion.done) {
		replay->block->move_count = 0;
		digestion_continue(&replay->digestion, replay->block);
		replay->move = replay->block->moves;
		replay->end = replay->move + replay->block->move_count;
	}
}

/* Returns where the span starts. */
static struct arrival find_moves(struct replay *replay)
{
	const struct ledger *ledger = replay->strand->ledger;
	const struct batch *batch = replay->merged.batch;
	const struct digest *digest = batch->digest;

	if (!digest) {
		struct arrival entry = digestion_begin(&replay->digestion, ledger->outlines, &batch->flow,
						       replay->merged.span);
		GPtrArray *spares = ledger->spare_blocks;

		replay->block = spares->len ? g_ptr_array_steal_index(spares, spares->len - 1) : digest_new();
		refill(replay);
		return entry;
	}

	const struct span_digest *part =
		&g_array_index(digest->spans, struct span_digest, replay->merged.span - batch->flow.spans);

	replay->digestion.done = true;
	replay->move = digest->moves + part->first_move;
	replay->end = digest->moves + part->end_move;
	return part->entry;
}

void replay_begin(struct replay *replay, struct strand *strand, const struct merged_span *merged,
		  const struct selection *selection)
{
	const struct flow *flow = &merged->batch->flow;
	const struct span *span = merged->span;

	uint64_t from_tsc = MAX(selection->from_tsc, span->start_tsc);
	bool selected = selection_has_lane(selection, flow->unit.lane) &&
			selection_has_thread_at(selection, span->thread, from_tsc);

	*replay = (struct replay){
		.strand = strand,
		.merged = *merged,
		.from_tsc = from_tsc,
		.to_tsc = CLAMP(selection->to_tsc, span->start_tsc, span->end_tsc),
		.due_to_show = selected && from_tsc <= span->end_tsc,
		.insn_base = strand->stack.insns - span->first_insn,
		.tick_base = strand->stack.ticks - span->start_tsc,
	};

	struct arrival entry = find_moves(replay);

	strand->stack.flow = flow;
	strand->stack.span = span;
	move_present(replay, span->start_tsc, span->first_insn);
	if (!selected)
		strand_hide(strand);
	if (replay->due_to_show && from_tsc == span->start_tsc)
		show(replay);
	if (span->state == SPAN_RUNNING && span->event != EVENT_SWITCH &&
	    is_blind(flow, span - flow->spans - 1))
		strand_cut(strand, END_GAP);
	crossing_begin_span(strand, &entry);
}

uint64_t replay_next_tsc(const struct replay *replay)
{
	uint64_t edge_tsc = replay->due_to_show ? replay->from_tsc : replay->to_tsc;

	return replay->move < replay->end ? MIN(replay->move->tsc, edge_tsc) : edge_tsc;
}

static void follow_moves(struct replay *replay, uint64_t last_tsc)
{
	struct strand *strand = replay->strand;
	const struct stack_pass *pass = strand->ledger->pass;

	while (replay->move < replay->end && replay->move->tsc <= last_tsc && !pass->stop) {
		const struct move *move = replay->move;

		for (; move < replay->end && move->tsc <= last_tsc && !pass->stop; move++) {
			move_present(replay, move->tsc, move->next_insn);
			branch_follow(strand, move);
		}
		replay->move = move;
		refill(replay);
	}
}

static uint64_t insn_at(const struct replay *replay, uint64_t tsc)
{
	const struct stack *stack = &replay->strand->stack;

	return MAX(stack->insn, flow_insn_at(stack->flow, stack->span, tsc));
}

static void end(struct replay *replay)
{
	struct strand *strand = replay->strand;
	struct stack_pass *pass = strand->ledger->pass;
	const struct flow *flow = strand->stack.flow;
	const struct span *span = strand->stack.span;
	bool whole = replay->to_tsc == span->end_tsc;

	if (!pass->stop)
		move_present(replay, replay->to_tsc,
			     whole ? span->end_insn : insn_at(replay, replay->to_tsc + 1));
	if (whole && !pass->stop && span->state == SPAN_RUNNING && is_blind(flow, span - flow->spans + 1) &&
	    span[1].event != EVENT_SWITCH)
		strand_cut(strand, END_GAP);
	if (strand->shown && pass->span_end)
		pass->span_end(pass, &strand->stack, &replay->merged);
	if (replay->block)
		g_ptr_array_add(strand->ledger->spare_blocks, replay->block);
	strand->stack.flow = NULL;
	strand->stack.span = NULL;
}

bool replay_until(struct replay *replay, uint64_t tsc)
{
	const struct stack_pass *pass = replay->strand->ledger->pass;

	if (replay->due_to_show) {
		follow_moves(replay, MIN(tsc, replay->from_tsc - 1));
		if (tsc >= replay->from_tsc && !pass->stop) {
			move_present(replay, replay->from_tsc, insn_at(replay, replay->from_tsc));
			show(replay);
		}
	}
	follow_moves(replay, MIN(tsc, replay->to_tsc));
	if (tsc < replay->to_tsc && !pass->stop)
		return true;
	end(replay);
	return false;
}
