#include "decoder/threads/stack/replay.h"

#include "decoder/threads/stack/branch.h"
#include "decoder/threads/stack/crossing.h"

static inline void move_present(struct stack *stack, struct clock_bases bases, uint64_t tsc, uint64_t insn)
{
	stack->tsc = tsc;
	stack->insn = insn;
	stack->insns = bases.insns + insn;
	stack->ticks = bases.ticks + tsc;
}

static void tell_end(struct replay *replay)
{
	struct stack_pass *pass = replay->strand->ledger->pass;

	if (replay->told && pass->span_end)
		pass->span_end(pass, &replay->strand->stack, &replay->merged);
	replay->told = false;
}

/* A thread that takes a new name can enter or leave the selection in the middle of a span. */
static uint64_t next_edge_tsc(const struct selection *selection, const struct thread *thread, uint64_t tsc)
{
	if (tsc < selection->from_tsc)
		return selection->from_tsc;
	if (tsc > selection->to_tsc)
		return UINT64_MAX;

	const struct identity *next = thread_identity(thread, tsc) + 1;
	bool renamed = selection_picks_threads(selection) &&
		       next < &g_array_index(thread->identities, struct identity, thread->identities->len);

	return MIN(renamed ? next->tsc : UINT64_MAX, MIN(selection->to_tsc, UINT64_MAX - 1) + 1);
}

/* Shows or hides the stack, as the selection has it at present. */
static void pass_edge(struct replay *replay)
{
	const struct selection *selection = replay->selection;
	struct stack_pass *pass = replay->strand->ledger->pass;
	struct stack *stack = &replay->strand->stack;

	replay->edge_tsc = next_edge_tsc(selection, stack->thread, stack->tsc);
	if (stack->tsc < selection->from_tsc || stack->tsc > selection->to_tsc ||
	    !selection_has_lane(selection, stack->flow->unit.lane) ||
	    !selection_has_thread_at(selection, stack->thread, stack->tsc)) {
		tell_end(replay);
		strand_hide(replay->strand);
	} else if (!replay->told) {
		replay->told = true;
		strand_show(replay->strand);
		if (pass->span)
			pass->span(pass, stack, &replay->merged);
	}
}

/* A neighbour on the lane that has no owner may have been this thread too. */
static bool is_blind(const struct flow *flow, size_t index)
{
	return index < flow->span_count && !flow->spans[index].thread && flow->spans[index].state == SPAN_GAP;
}

/* Leaves no moves at hand only at the end of the span. */
static void refill(struct replay *replay)
{
	while (replay->move == replay->end && !digestion_is_done(&replay->digestion)) {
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

	replay->move = digest->moves + part->first_move;
	replay->end = digest->moves + part->end_move;
	return part->entry;
}

void replay_begin(struct replay *replay, struct strand *strand, const struct merged_span *merged,
		  const struct selection *selection)
{
	const struct flow *flow = &merged->batch->flow;
	const struct span *span = merged->span;

	*replay = (struct replay){
		.strand = strand,
		.merged = *merged,
		.selection = selection,
		.to_tsc = CLAMP(strand->ledger->read_to_tsc, span->start_tsc, span->end_tsc),
		.bases = { strand->stack.insns - span->first_insn, strand->stack.ticks - span->start_tsc },
	};

	struct arrival entry = find_moves(replay);

	strand->stack.flow = flow;
	strand->flow_id = id_of_insn(flow, 0);
	strand->stack.span = span;
	move_present(&strand->stack, replay->bases, span->start_tsc, span->first_insn);
	pass_edge(replay);
	if (span->state == SPAN_RUNNING && span->event != EVENT_SWITCH &&
	    is_blind(flow, span - flow->spans - 1))
		strand_cut(strand, END_GAP);
	crossing_begin_span(strand, &entry);
}

uint64_t replay_next_tsc(const struct replay *replay)
{
	uint64_t edge_tsc = MIN(replay->edge_tsc, replay->to_tsc);

	return replay->move < replay->end ? MIN(replay->move->tsc, edge_tsc) : edge_tsc;
}

static void follow_moves(struct replay *replay, uint64_t last_tsc)
{
	struct strand *strand = replay->strand;
	const struct stack_pass *pass = strand->ledger->pass;
	const struct clock_bases bases = replay->bases;

	while (replay->move < replay->end && replay->move->tsc <= last_tsc && !pass->stop) {
		const struct move *move = replay->move, *end = replay->end;

		for (; move < end && move->tsc <= last_tsc && !pass->stop; move++) {
			move_present(&strand->stack, bases, move->tsc, move->next_insn);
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
		move_present(&strand->stack, replay->bases, replay->to_tsc,
			     whole ? span->end_insn : insn_at(replay, replay->to_tsc + 1));
	if (whole && !pass->stop && span->state == SPAN_RUNNING && is_blind(flow, span - flow->spans + 1) &&
	    span[1].event != EVENT_SWITCH)
		strand_cut(strand, END_GAP);
	tell_end(replay);
	if (replay->block)
		g_ptr_array_add(strand->ledger->spare_blocks, replay->block);
	strand->stack.flow = NULL;
	strand->stack.span = NULL;
}

bool replay_until(struct replay *replay, uint64_t tsc)
{
	const struct stack_pass *pass = replay->strand->ledger->pass;

	while (replay->edge_tsc <= MIN(tsc, replay->to_tsc) && replay->edge_tsc != UINT64_MAX) {
		follow_moves(replay, replay->edge_tsc - 1);
		if (pass->stop)
			break;
		move_present(&replay->strand->stack, replay->bases, replay->edge_tsc,
			     insn_at(replay, replay->edge_tsc));
		pass_edge(replay);
	}
	follow_moves(replay, MIN(tsc, replay->to_tsc));
	if (tsc < replay->to_tsc && !pass->stop)
		return true;
	end(replay);
	return false;
}
