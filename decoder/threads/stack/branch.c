#include "decoder/threads/stack/branch.h"

#include "decoder/threads/stack/crossing.h"
#include "decoder/threads/stack/fibers.h"
#include "decoder/threads/stack/idiom.h"
#include "decoder/threads/stack/landing.h"

/* How many frames a branch may leave when nothing says that it changed the stack pointer. */
#define UNSTEERED_REACH 64

static void open_call(struct strand *strand, struct pending_call call, const struct arrival *to)
{
	struct frame *frame = strand_next(strand);

	frame_start(frame, to->function, call.return_ip, call.call_ip);
	frame->id = call.id;
	if (strand_top(strand))
		strand_open(strand, frame);
	else
		strand_push(strand, *frame);
	if (to->flags & TO_SETJMP)
		landing_expect(strand);
}

static void follow_jump(struct strand *strand, const struct move *move, const struct arrival *to);

void branch_complete_call(struct strand *strand, const struct arrival *to)
{
	struct pending_call call = strand->pending;

	strand->pending.return_ip = 0;
	if (call.return_ip != PENDING_JUMP)
		open_call(strand, call, to);
	else if (!(to->flags & TO_STUB))
		follow_jump(strand,
			    &(struct move){ .ip = to->ip,
					    .kind = to->flags & TO_START ? MOVE_TAIL : MOVE_JUMP,
					    .flags = BY_POINTER },
			    to);
}

static void follow_call(struct strand *strand, const struct move *move, const struct arrival *to)
{
	strand->pending.return_ip = move->ip;
	strand->pending.call_ip = move->ip - move->length;
	strand_last_insn(strand, &strand->pending.id);
	if (to->function && !(to->flags & TO_STUB))
		branch_complete_call(strand, to);
}

/* The new frame is to return where the old one was. */
static void replace_top(struct strand *strand, struct frame frame, enum frame_end end)
{
	const struct frame *top = strand_top(strand);

	if (top && top->function) {
		frame.return_ip = top->return_ip;
		strand_close(strand, end);
	}
	strand_push(strand, frame);
}

static bool is_known_start(const struct arrival *to)
{
	return (to->flags & TO_START) && !(to->function->flags & FUNCTION_UNBOUNDED);
}

static void start_fiber(struct strand *strand, const struct arrival *to)
{
	struct frame frame = frame_inferred(strand, to);

	fibers_suspend(strand);
	frame.inferred = !is_known_start(to);
	strand->has_fibers |= !frame.inferred;
	strand_push(strand, frame);
}

/* longjmp, an exception's landing pad, or another fiber. */
static void follow_steered(struct strand *strand, const struct move *move, const struct arrival *to)
{
	const struct frame *top = strand_top(strand);

	if (top && top > strand_bottom(strand) + 1 && function_resumes_unwinding(top->function)) {
		strand_close_from(strand, top - 1, END_UNWIND);
		top = strand_top(strand);
	}
	strand->has_fibers |= move->flags & BY_SWITCHING;
	if (fibers_resume(strand, to))
		return;
	if (top && top->return_ip == to->ip && top != strand_bottom(strand))
		strand_close(strand, END_RETURN);
	else if (is_known_start(to) || !landing_unwind(strand, to, UINT32_MAX))
		start_fiber(strand, to);
}

static void follow_jump(struct strand *strand, const struct move *move, const struct arrival *to)
{
	const struct frame *top = strand_top(strand);
	bool tail = move->kind == MOVE_TAIL;

	if (strand->pending.return_ip) {
		branch_complete_call(strand, to);
	} else if (move->flags & (tail ? BY_SWITCHING : BY_STEERING)) {
		follow_steered(strand, move, to);
	} else if (!(top && top->function == to->function) &&
		   (tail || !(move->flags & BY_POINTER) || !landing_unwind(strand, to, UNSTEERED_REACH))) {
		replace_top(strand,
			    (struct frame){ .function = to->function,
					    .call_ip = tail && move->length ? move->ip - move->length : 0,
					    .id = strand_id(strand),
					    .kernel = ip_is_kernel(move->ip),
					    .tail = true },
			    END_TAIL);
		if (to->flags & TO_SETJMP)
			landing_expect(strand);
	}
}

static void report_stray(struct strand *strand, const struct arrival *to)
{
	struct stack_pass *pass = strand->ledger->pass;
	struct stray_return stray = { strand_id(strand), strand_top(strand)->return_ip, to->ip,
				      to->function };

	if (strand->shown && pass->stray)
		pass->stray(pass, &strand->stack, &stray);
	strand_close(strand, END_UNWIND);
	strand_push(strand, frame_inferred(strand, to));
	strand->chain.doubtful = true;
}

static bool has_marker(const struct strand *strand)
{
	for (const struct frame *frame = strand_bottom(strand); frame <= strand_top(strand); frame++)
		if (frame->kind != FRAME_FUNCTION)
			return true;
	return false;
}

/*
 * The frames below wait for a return to one of them. But if tracing was off, and they do not reach back to
 * where the kernel was entered, all of them may have ended unseen.
 */
static void follow_excused_return(struct strand *strand, const struct arrival *to)
{
	struct frame frame = frame_inferred(strand, to);
	bool may_be_stale = strand->was_unwatched && strand_top(strand)->kernel && !has_marker(strand);

	strand->was_unwatched = false;
	frame.return_ip = strand_top(strand)->return_ip;
	strand_close(strand, END_UNWIND);
	if (landing_unwind(strand, to, UNSTEERED_REACH))
		return;
	if (may_be_stale) {
		strand_cut(strand, END_GAP);
		frame.return_ip = 0;
	}
	strand_push(strand, frame);
}

/*
 * The kernel's tracers hook returns, and PT's own interrupt turns tracing off and on again under different
 * callers. So only a user stack that is known for sure can show a fault.
 */
static void follow_wrong_return(struct strand *strand, const struct arrival *to)
{
	bool excused =
		to->function->image && (ip_is_kernel(to->ip) || strand->has_fibers || strand->chain.doubtful);

	if (!excused && !strand_top(strand)->kernel) {
		report_stray(strand, to);
	} else if (strand->has_fibers && !ip_is_kernel(to->ip)) {
		if (!fibers_resume(strand, to) && !landing_unwind(strand, to, UNSTEERED_REACH))
			start_fiber(strand, to);
	} else {
		follow_excused_return(strand, to);
	}
}

/* The top frame was not seen entering, so any address will do. */
static void follow_first_return(struct strand *strand, const struct arrival *to)
{
	strand_close(strand, END_RETURN);

	const struct frame *caller = strand_top(strand);

	if (caller && caller->kind == FRAME_SIGNAL)
		crossing_end_handler(strand, to);
	else if (caller || !to->function || !strand->has_fibers || !fibers_resume(strand, to))
		landing_settle(strand, to);
}

static void follow_return(struct strand *strand, const struct move *move, const struct arrival *to)
{
	const struct frame *top = strand_top(strand);
	bool from_stub = strand->pending.return_ip;

	if (from_stub && to->function && to->ip != strand->pending.return_ip) {
		if (!(to->flags & TO_STUB) || strand->pending.return_ip == PENDING_JUMP)
			branch_complete_call(strand, to);
		return;
	}
	strand->pending.return_ip = 0;
	if (from_stub || !top || !top->function) {
		landing_settle(strand, to);
	} else if (!to->function || (to->flags & TO_PROBE)) {
		strand->probed |= to->flags & TO_PROBE;
		strand_close(strand, END_RETURN);
	} else if ((move->flags & BY_STEERING) && (top->return_ip || (move->flags & BY_SWITCHING))) {
		follow_steered(strand, move, to);
	} else if (!top->return_ip || top->return_ip == to->ip) {
		follow_first_return(strand, to);
	} else {
		follow_wrong_return(strand, to);
	}
}

void branch_follow_any(struct strand *strand, const struct move *move)
{
	struct arrival to = { move->ip, move->function, move->flags };

	switch ((enum move_kind)move->kind) {
	case MOVE_CALL:
		follow_call(strand, move, &to);
		break;
	case MOVE_RETURN:
		follow_return(strand, move, &to);
		break;
	case MOVE_TAIL:
	case MOVE_JUMP:
		follow_jump(strand, move, &to);
		break;
	case MOVE_DIVERT:
		strand->pending.return_ip = strand->pending.return_ip ?: PENDING_JUMP;
		break;
	case MOVE_FAR_CALL:
		crossing_call_kernel(strand, move);
		break;
	case MOVE_FAR_RETURN:
		crossing_leave_kernel(strand, &to);
		break;
	case MOVE_NONE:
		break;
	}
}
