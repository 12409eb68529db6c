/* What calls, returns and jumps do to a stack. The two usual cases are in line. */
#pragma once

#include "decoder/threads/stack/strand.h"

/* Any move. The stack's present is just after it. */
void branch_follow_any(struct strand *strand, const struct move *move);

/* Opens the frame of the pending call, which has come out of its stubs. */
void branch_complete_call(struct strand *strand, const struct arrival *to);

static inline void branch_follow(struct strand *strand, const struct move *move)
{
	const struct frame *top = strand_top(strand);
	bool usual = top && !strand->pending.return_ip;

	if (usual && move->kind == MOVE_CALL && move->function && !(move->flags & ~TO_START)) {
		const struct unit *unit = &strand->stack.flow->unit;
		struct frame *frame = strand_next(strand);

		*frame = (struct frame){
			.function = move->function,
			.return_ip = move->ip,
			.call_ip = move->ip - move->length,
			.id = { .lane = unit->lane, .unit = unit->sequence, .ordinal = move->next_insn - 1 },
			.kernel = ip_is_kernel(move->ip),
		};
		strand_open(strand, frame);
	} else if (usual && move->kind == MOVE_RETURN && top->return_ip == move->ip && move->ip &&
		   !(move->flags & BY_STEERING) && top != strand_bottom(strand)) {
		strand_close(strand, END_RETURN);
	} else {
		branch_follow_any(strand, move);
	}
}
