/* A thread's call stack, with user and kernel frames on it, as the pass in stacks.h shows it. */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/flow/id.h"

/*
 * All threads together hold this many frames, twice what fills an 8 MiB stack. Past it, a deep stack is cut
 * as if by a gap, and `too_deep` says so.
 */
#define STACKS_MAX_FRAMES (1U << 20)

/* All but the first are markers, which have no function. Without kernel trace they stand for the kernel. */
enum frame_kind {
	FRAME_FUNCTION,
	FRAME_SYSCALL,
	FRAME_INTERRUPT, /* also a fault */
	FRAME_KERNEL, /* kernel code whose start was not seen */
	FRAME_SIGNAL, /* the handler nests under it */
	FRAME_KINDS
};

enum frame_end {
	END_RETURN,
	END_TAIL, /* it jumped to the function that opens next, at the same depth */
	END_UNWIND, /* longjmp, an exception, exec, or a return that went astray */
	END_GAP,
	END_OPEN, /* the selection, the trace or the thread ended first */
	END_SUSPENDED, /* its fiber was left. If that resumes, the frame opens again as `continued` */
};

/* A call, or the part of one that lies in the selection. PLT entries and thunks have no frames. */
struct frame {
	const struct function *function; /* for a cold part, its parent */
	uint64_t return_ip; /* where it should go back to; 0 if unknown */
	uint64_t call_ip; /* the call, the jump or the interrupted instruction; 0 if unknown */
	/* Of that instruction, or of the interrupt. A frame that was not seen entering has the id of the
	 * place where it was first seen. */
	struct id id;
	int32_t depth; /* from 0; but see `outer` */
	enum frame_kind kind : 8;
	enum frame_end end : 8; /* set when it closes */
	bool kernel : 1; /* kernel code, or a marker other than a signal's */
	bool tail : 1; /* entered by a jump, in place of the frame that just closed */
	bool inferred : 1; /* not seen entering, or one of several that it could be */
	bool continued : 1; /* entered earlier: before the selection, or before its fiber was suspended */
	/*
	 * Found only when the outermost known frame returned to it. It opens on an empty stack, one level
	 * above that frame, so its depth can be negative. It is the caller of all frames since the last one
	 * that had `root` set, and its start and totals include them. Never set in a `nested` pass.
	 */
	bool outer : 1;
	bool root : 1; /* it opens on an empty stack, and has nothing to do with the frames before it */
	unsigned int spare : 10; /* so that setting all of these is one store, and no load */
	uint64_t call_tsc; /* when it was entered or first seen */
	uint64_t start_tsc; /* later than that if it is `continued` */
	/* The rest holds once it closes. Ticks count only the time that the thread had a CPU. */
	uint64_t end_tsc;
	uint64_t total_insns, self_insns;
	uint64_t total_ticks, self_ticks;
	/* The consumer's. Zero when the frame opens. */
	struct {
		void *pointer;
		uint64_t number;
	} user;
};

struct stack {
	const struct thread *thread;
	struct frame *frames; /* outermost first. They move as the stack grows */
	uint32_t count;
	bool too_deep;
	bool unread; /* its outermost frames may have been entered before the look-back */
	/* The present: the time, and what the thread has used so far. Only differences mean anything. */
	uint64_t tsc;
	uint64_t insns, ticks;
	/* Where the present lies: in this span, before instruction `insn`. NULL between the thread's spans.
	 */
	const struct flow *flow;
	const struct span *span;
	uint64_t insn;
	void *user; /* the consumer's; NULL at first */
};

/* The function's name, or "[syscall]", "[interrupt]", "[kernel]" or "[signal]". Not yet printable. */
const char *frame_name(const struct frame *frame);
const char *frame_kind_name(enum frame_kind kind, const struct function *function);
/* "return", "tail", "unwind", "gap" or "open". A suspended frame reads "unwind". */
const char *frame_end_name(enum frame_end end);

/* Dense over functions and markers, for tables. Like a function's index, never to be printed or sorted by. */
static inline uint32_t frame_kind_index(enum frame_kind kind, const struct function *function)
{
	return function ? FRAME_KINDS + function->index : kind;
}

static inline uint32_t frame_index(const struct frame *frame)
{
	return frame_kind_index(frame->kind, frame->function);
}

/* A table whose keys point to frames' ids. Either function may be NULL. */
GHashTable *frame_table_new(GDestroyNotify free_id, GDestroyNotify free_value);

/* Whether a closed frame was seen from its entry to its end. */
static inline bool frame_is_whole(const struct frame *frame)
{
	return !frame->inferred && !frame->continued && frame->end <= END_UNWIND;
}

/* NULL for the outermost one. */
static inline struct frame *frame_caller(const struct stack *stack, const struct frame *frame)
{
	return frame == stack->frames ? NULL : (struct frame *)frame - 1;
}

/* Between which times the present lies. In a callback, these are the bounds of the frame's start or end. */
struct time_bounds stack_bounds(const struct stack *stack);
