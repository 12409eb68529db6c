/* What calls, returns and jumps do to a stack. The usual cases are in line. */
#pragma once

#include "decoder/threads/stack/strand.h"

/* Any move. The stack's present is just after it. */
void branch_follow_any(struct strand *strand, const struct move *move);

/* Opens the frame of the pending call, which has come out of its stubs. */
void branch_complete_call(struct strand *strand, const struct arrival *to);

/* Field by field, since the compiler clears a whole frame with a string instruction that is slow to start. */
static inline void frame_start(struct frame *frame, const struct function *function, uint64_t return_ip,
			       uint64_t call_ip)
{
	frame->function = function;
	frame->return_ip = return_ip;
	frame->call_ip = call_ip;
	frame->kind = FRAME_FUNCTION;
	frame->end = END_OPEN;
	frame->spare = 0;
	frame->kernel = ip_is_kernel(call_ip);
	frame->tail = frame->inferred = frame->continued = frame->outer = frame->root = false;
	frame->self_insns = frame->self_ticks = frame->user.number = 0;
	frame->user.pointer = NULL;
}

static inline void branch_follow(struct strand *strand, const struct move *move)
{
	const struct frame *top = strand_top(strand);
	bool usual = top && !strand->pending.return_ip;

	if (usual && move->kind == MOVE_CALL && move->function && !(move->flags & ~TO_START)) {
		struct frame *frame = strand_next(strand);

		frame_start(frame, move->function, move->ip, move->ip - move->length);
		strand_last_insn(strand, &frame->id);
		strand_open(strand, frame);
	} else if (usual && move->kind == MOVE_RETURN && top->return_ip == move->ip && move->ip &&
		   !(move->flags & BY_STEERING) && top != strand_bottom(strand)) {
		strand_close(strand, END_RETURN);
	} else if (usual && move->kind == MOVE_TAIL && !(move->flags & ~(TO_START | BY_POINTER)) &&
		   top->function && top->function != move->function) {
		struct frame *frame = strand_top(strand);

		strand_close(strand, END_TAIL);
		frame_start(frame, move->function, frame->return_ip, move->ip - move->length);
		strand_last_insn(strand, &frame->id);
		frame->tail = true;
		strand_open(strand, frame);
	} else {
		branch_follow_any(strand, move);
	}
}
