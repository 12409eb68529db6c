#include "decoder/threads/stack/crossing.h"

#include "decoder/threads/stack/branch.h"
#include "decoder/threads/stack/fibers.h"
#include "decoder/threads/stack/idiom.h"
#include "decoder/threads/stack/landing.h"

GHashTable *execs_of(const Trace *trace)
{
	GHashTable *execs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

	for (size_t i = 0; i < trace->state->len; i++) {
		const struct record *record = &g_array_index(trace->state, struct record, i);

		if (record->kind != RECORD_EXEC)
			continue;

		const struct thread *thread =
			tasks_find(trace->tasks, 0, record->exec.pid, record->exec.pid, record->tsc);

		if (!g_hash_table_contains(execs, thread))
			g_hash_table_insert(execs, (void *)thread,
					    g_array_new(FALSE, FALSE, sizeof(uint64_t)));
		g_array_append_val(g_hash_table_lookup(execs, thread), record->tsc);
	}
	return execs;
}

/* The time of a return to user code is an estimate, and may fall a little before the record of its exec. */
static bool has_execed(struct strand *strand, uint64_t since_tsc)
{
	const GArray *times = g_hash_table_lookup(strand->ledger->execs, strand->stack.thread);
	bool found = false;

	while (times && strand->execs_seen < times->len &&
	       g_array_index(times, uint64_t, strand->execs_seen) <= stack_bounds(&strand->stack).latest_tsc)
		found |= g_array_index(times, uint64_t, strand->execs_seen++) >= since_tsc;
	return found;
}

static struct frame marker_of(const struct strand *strand, enum frame_kind kind, uint64_t call_ip,
			      uint64_t return_ip)
{
	return (struct frame){ .kind = kind,
			       .return_ip = return_ip,
			       .call_ip = call_ip,
			       .id = strand_id(strand),
			       .kernel = kind != FRAME_SIGNAL,
			       .inferred = kind == FRAME_KERNEL };
}

/* Takes back the call that the marker at this level interrupted, and forgets those of markers that are gone.
 */
static void take_interrupted_call(struct strand *strand)
{
	GArray *calls = strand->interrupted_calls;
	uint32_t level = strand->stack.count - strand->chain.floor;

	strand->pending.return_ip = 0;
	for (;
	     calls && calls->len && g_array_index(calls, struct pending_call, calls->len - 1).level >= level;
	     g_array_set_size(calls, calls->len - 1))
		if (g_array_index(calls, struct pending_call, calls->len - 1).level == level)
			strand->pending = g_array_index(calls, struct pending_call, calls->len - 1);
}

static void open_marker(struct strand *strand, struct frame marker)
{
	struct pending_call call = strand->pending;

	take_interrupted_call(strand);
	strand->pending.return_ip = 0;
	if (call.return_ip) {
		call.level = strand->stack.count - strand->chain.floor;
		strand->interrupted_calls =
			strand->interrupted_calls ?: g_array_new(FALSE, FALSE, sizeof(call));
		g_array_append_val(strand->interrupted_calls, call);
	}
	strand_push(strand, marker);
}

static struct frame close_marker(struct strand *strand, const struct frame *marker)
{
	struct frame copy = *marker;

	if (marker != strand_top(strand))
		strand_close_from(strand, marker + 2, END_UNWIND);
	strand_close_from(strand, marker, END_RETURN);
	take_interrupted_call(strand);
	return copy;
}

/* No instruction calls it, so it goes by the id of its own first one. */
static void open_handler(struct strand *strand, const struct function *function, bool kernel)
{
	const struct stack *stack = &strand->stack;

	if (function)
		strand_push(strand, (struct frame){ .function = function,
						    .kernel = kernel,
						    .id = stack->insn < stack->span->end_insn
								  ? id_of_insn(stack->flow, stack->insn)
								  : strand_id(strand) });
}

void crossing_call_kernel(struct strand *strand, const struct move *move)
{
	bool int3 = move->length == 1;

	open_marker(strand, marker_of(strand, int3 ? FRAME_INTERRUPT : FRAME_SYSCALL, move->ip - move->length,
				      move->ip));
	open_handler(strand, move->function, true);
}

void crossing_end_handler(struct strand *strand, const struct arrival *to)
{
	struct frame *marker = strand_top(strand);

	if (to->ip == marker->return_ip) {
		close_marker(strand, marker); /* Go's preemption is a call that a handler plants */
	} else if (to->function) {
		marker->end = END_RETURN;
		open_handler(strand, to->function, false);
	}
}

/* The marker of a signal whose restorer is on top, and so has just called sigreturn. */
static const struct frame *ending_signal(const struct strand *strand)
{
	const struct frame *top = strand_top(strand);

	return top && top > strand_bottom(strand) && top[-1].kind == FRAME_SIGNAL && top[-1].end == END_RETURN
		       ? top - 1
		       : NULL;
}

static void start_program(struct strand *strand, const struct arrival *to)
{
	strand_cut(strand, END_UNWIND);
	fibers_clear(strand);
	strand->has_fibers = false;
	open_handler(strand, to->function, false);
}

/* The kernel has come back from `marker`, which is closed. A restarted system call goes back to its start. */
static void come_back(struct strand *strand, struct frame marker, const struct arrival *to)
{
	bool user = !ip_is_kernel(to->ip), probed = strand->probed || (to->flags & TO_PROBE);
	const struct stack *stack = &strand->stack;
	struct move move;

	if (user && marker.kind == FRAME_SYSCALL && ending_signal(strand))
		marker = close_marker(strand, ending_signal(strand));
	if (user)
		strand->probed = false;
	if (marker.return_ip && (to->ip == marker.return_ip || to->ip == marker.call_ip) &&
	    strand_top(strand))
		return;
	if (user &&
	    has_execed(strand, marker.kind == FRAME_KERNEL ? strand->chain.start_tsc : marker.call_tsc)) {
		start_program(strand, to);
	} else if (marker.kind == FRAME_INTERRUPT && move_emulated(strand->ledger->trace, stack->thread,
								   marker.call_ip, stack->tsc, to, &move)) {
		branch_follow_any(strand, &move);
	} else if (user && !probed && marker.kind != FRAME_KERNEL && (to->flags & TO_START) &&
		   strand_top(strand)) {
		open_marker(strand, marker_of(strand, FRAME_SIGNAL, marker.call_ip, marker.return_ip));
		open_handler(strand, to->function, false);
	} else if (strand->pending.return_ip && !(to->flags & (TO_STUB | TO_PROBE))) {
		branch_complete_call(strand, to);
	} else if (!(to->flags & TO_PROBE)) {
		landing_settle(strand, to);
	}
}

/* The innermost marker, or for a return to user code the outermost of those that the kernel's frames hang
 * from. */
static const struct frame *find_entry(const struct strand *strand, bool to_user)
{
	const struct frame *found = NULL;

	for (uint32_t i = strand->stack.count; i > strand->chain.floor && strand->stack.frames[i - 1].kernel;
	     i--) {
		const struct frame *frame = &strand->stack.frames[i - 1];

		if (!frame->function && !to_user)
			return frame;
		found = frame->function ? NULL : frame;
	}
	return to_user ? found : NULL;
}

/* The trace began after the kernel was entered. */
static const struct frame *infer_entry(struct strand *strand)
{
	strand_close_from(strand, strand_bottom(strand) + 1, END_UNWIND);
	strand_close_from(strand, strand_bottom(strand), END_RETURN);
	strand_push_outer(strand, marker_of(strand, FRAME_KERNEL, 0, 0));
	return strand_top(strand);
}

static bool was_entered_from_user(const struct strand *strand, const struct frame *marker)
{
	return marker > strand_bottom(strand) && !marker[-1].kernel;
}

void crossing_leave_kernel(struct strand *strand, const struct arrival *to)
{
	const struct frame *top = strand_top(strand), *marker = find_entry(strand, !ip_is_kernel(to->ip));

	if (!to->function) {
		strand_cut(strand, END_GAP);
	} else if (!top || !top->kernel ||
		   (marker && ip_is_kernel(to->ip) && was_entered_from_user(strand, marker))) {
		landing_settle(strand, to);
	} else {
		come_back(strand, close_marker(strand, marker ?: infer_entry(strand)), to);
	}
}

/* The trace takes up again, anywhere. */
static void resume(struct strand *strand, const struct arrival *to)
{
	const struct frame *top = strand_top(strand);
	bool kernel = ip_is_kernel(to->ip);

	if (!to->function) {
		strand->adrift = true;
	} else if (top && top->kernel && (!kernel || (!top->function && ip_is_kernel(top->return_ip)))) {
		crossing_leave_kernel(strand, to);
	} else if (top && !top->kernel && kernel) {
		open_marker(strand, marker_of(strand, FRAME_KERNEL, 0, 0));
		landing_settle(strand, to);
	} else if (strand->pending.return_ip && !(to->flags & TO_STUB)) {
		branch_complete_call(strand, to);
	} else {
		landing_settle(strand, to);
	}
}

static void interrupt(struct strand *strand, const struct arrival *handler)
{
	const struct span *span = strand->stack.span;

	if (!strand_top(strand) || strand->adrift) {
		struct arrival at =
			arrival_in(strand->ledger->trace, span->thread, span->ip, span->start_tsc);

		resume(strand, &at);
	}
	/* Where the kernel turns tracing off, the packets are those of an interrupt that is not traced. */
	bool turned_off = span->state == SPAN_PAUSED && ip_is_kernel(span->ip);

	strand->was_unwatched |= turned_off;
	open_marker(strand,
		    marker_of(strand, turned_off ? FRAME_KERNEL : FRAME_INTERRUPT, span->ip, span->ip));
	open_handler(strand, handler->function, true);
}

/* In a trace of user code alone, a thread that has a CPU and shows nothing is in the kernel. */
static bool is_in_untraced_kernel(const struct strand *strand)
{
	const Manifest *manifest = strand->ledger->trace->manifest;

	return manifest->traces_user && !manifest->traces_kernel && !manifest->filtered &&
	       !strand->stack.thread->idle;
}

void crossing_begin_span(struct strand *strand, const struct arrival *entry)
{
	const struct span *span = strand->stack.span;
	bool adrift = strand->adrift;

	if (span->event == EVENT_INTERRUPT)
		interrupt(strand, entry);
	strand->adrift = span->state != SPAN_RUNNING;
	if (span->state == SPAN_GAP && span->cause == GAP_PROBE)
		strand->probed = true;
	else if (span->state == SPAN_GAP)
		strand_cut(strand, END_GAP);
	else if (span->state == SPAN_PAUSED && !strand->chain.started && is_in_untraced_kernel(strand))
		strand_push(strand, marker_of(strand, FRAME_KERNEL, 0, 0));
	else if (span->state == SPAN_RUNNING && span->event != EVENT_INTERRUPT &&
		 (adrift || !strand_top(strand) || span->event == EVENT_RESUME ||
		  span->event == EVENT_SWITCH || span->event == EVENT_TSX_ABORT))
		resume(strand, entry);
}
