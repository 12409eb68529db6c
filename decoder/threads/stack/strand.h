/* A thread's stack inside the pass: frames go on and come off here, and the consumer hears of it. */
#pragma once

#include "decoder/threads/stack/move.h"
#include "decoder/threads/stack/stacks.h"

/* What all the strands of a pass share. */
struct ledger {
	const Trace *trace;
	struct stack_pass *pass;
	size_t frames; /* allocated */
	GHashTable *outer_frames; /* as in the pass */
	bool scouting; /* this read fills outer_frames, and does not use them */
	bool scouted; /* an earlier read has filled them already */
	uint64_t read_to_tsc;
	struct outlines *outlines; /* for the spans that no worker has digested */
	GPtrArray *spare_blocks; /* struct digest */
	GHashTable *execs; /* by thread, a GArray of the times of its execs */
};

GHashTable *outer_frames_new(void);

/* Frames that belong together. A gap or an exec starts a new chain, and each fiber has its own. */
struct chain {
	bool started;
	bool doubtful; /* a guess went into it, so a wrong return is no news */
	struct id id;
	int32_t depth; /* of frames[0] */
	/* The frames below were learnt by scouting. The rules must not see them before they would have. */
	uint32_t floor;
	uint64_t first_tsc;
	uint64_t start_tsc; /* when its frames were last opened */
};

/*
 * For a chain that was followed while scouting, and its struct frame: puts below them the callers that
 * scouting found later, as if they had been known from the start. `outer_frames` may be NULL.
 */
void chain_add_callers(struct chain *chain, GHashTable *outer_frames, GArray *frames);

#define PENDING_JUMP 1

/* A call that is still passing through stubs. */
struct pending_call {
	uint64_t return_ip; /* 0 if there is none; PENDING_JUMP for a jump that a return is to complete */
	uint64_t call_ip;
	struct id id;
	uint32_t level; /* of the marker that interrupted it */
};

struct strand {
	struct stack stack;
	uint32_t room;
	struct ledger *ledger;
	/* The pass's callbacks while the thread is in the selection, else NULL. */
	void (*open)(struct stack_pass *pass, struct stack *stack, struct frame *frame);
	void (*close)(struct stack_pass *pass, struct stack *stack, struct frame *frame);
	bool shown;
	bool next_is_root;
	bool adrift; /* its last span did not say where it goes on */
	bool probed; /* since it last ran user code */
	bool was_unwatched; /* the kernel turned tracing off, and no return has gone astray since */
	bool has_fibers;
	struct id flow_id; /* of the first instruction in the stack's flow */
	struct chain chain;
	struct frame ground; /* open while the chain is started and shown */
	struct pending_call pending;
	GArray *interrupted_calls; /* struct pending_call; the rest of these are NULL until needed too */
	GArray *setjmps;
	GQueue fibers;
	uint32_t execs_seen;
	struct replay *replay; /* of the span that it is in */
	bool retiring;
};

struct strand *strand_new(struct ledger *ledger, const struct thread *thread);
/* Of one that was followed while scouting, and is hidden between two spans. It gets no fibers. */
struct strand *strand_copy(struct ledger *ledger, const struct strand *original);
/* A chain's frames, as the ledger's pass is to have them. */
GArray *ledger_frames(const struct ledger *ledger, struct chain *chain, const struct frame *frames,
		      uint32_t count);
/* It must be hidden, and have no fibers. */
void strand_free(struct strand *strand);

/* The innermost frame that the rules know, or NULL. */
static inline struct frame *strand_top(const struct strand *strand)
{
	return strand->stack.count > strand->chain.floor ? &strand->stack.frames[strand->stack.count - 1]
							 : NULL;
}

static inline struct frame *strand_bottom(const struct strand *strand)
{
	return strand->stack.frames + strand->chain.floor;
}

/* id_of_insn() for the hot loop, which would stall on a copy of a struct that was just put together. */
static inline void strand_last_insn(const struct strand *strand, struct id *out)
{
	memcpy(out, &strand->flow_id, offsetof(struct id, ordinal));
	out->ordinal = strand->stack.insn - 1;
}

/* The id of the instruction that just ran, or of the span's event if none has. */
struct id strand_id(const struct strand *strand);

/* A frame for a function that control turned out to be in. */
static inline struct frame frame_inferred(const struct strand *strand, const struct arrival *at)
{
	return (struct frame){ .function = at->function,
			       .id = strand_id(strand),
			       .kernel = ip_is_kernel(at->ip),
			       .inferred = true };
}

/* Makes room for a frame. Past STACKS_MAX_FRAMES it may do so by cutting the stack. */
void strand_grow(struct strand *strand);

/* The place for the next frame: set what strand_open() does not. */
static inline struct frame *strand_next(struct strand *strand)
{
	if (G_UNLIKELY(strand->stack.count == strand->room))
		strand_grow(strand);
	return &strand->stack.frames[strand->stack.count];
}

/* While a frame is open, its totals hold minus the clocks at its start, and `self` holds its callees' totals.
 */
static inline void strand_open(struct strand *strand, struct frame *frame)
{
	struct stack *stack = &strand->stack;

	frame->depth = strand->chain.depth + (int32_t)stack->count++;
	frame->call_tsc = frame->start_tsc = stack->tsc;
	frame->total_insns = -stack->insns;
	frame->total_ticks = -stack->ticks;
	if (strand->open)
		strand->open(strand->ledger->pass, stack, frame);
}

static inline void frame_finish(struct frame *frame, const struct stack *stack, enum frame_end end)
{
	frame->end = end;
	frame->end_tsc = MAX(stack->tsc, frame->start_tsc);
	frame->total_insns += stack->insns;
	frame->total_ticks += stack->ticks;
	frame->self_insns = frame->total_insns - frame->self_insns;
	frame->self_ticks = frame->total_ticks - frame->self_ticks;
}

static inline void strand_close(struct strand *strand, enum frame_end end)
{
	struct stack *stack = &strand->stack;
	struct frame *frame = &stack->frames[stack->count - 1];

	if (strand->close) {
		struct frame *caller = stack->count > 1 ? frame - 1 : &strand->ground;

		frame_finish(frame, stack, end);
		caller->self_insns += frame->total_insns;
		caller->self_ticks += frame->total_ticks;
		strand->close(strand->ledger->pass, stack, frame);
	}
	stack->count--;
}

/* Opens a copy of `frame`, starting a chain if there is none. */
void strand_push(struct strand *strand, struct frame frame);
/* Opens the caller of all the frames that the chain has had, which must be closed. */
void strand_push_outer(struct strand *strand, struct frame frame);
/* Closes the frames from `frame` inwards. */
void strand_close_from(struct strand *strand, const struct frame *frame, enum frame_end end);
/* Closes all frames and ends the chain. */
void strand_cut(struct strand *strand, enum frame_end end);
/* On a strand without a chain: takes up one that was cut, with the first `count` of its frames. */
void strand_restore(struct strand *strand, const struct chain *chain, const struct frame *frames,
		    uint32_t count);

/* The thread enters the selection, and leaves it. */
void strand_show(struct strand *strand);
void strand_hide(struct strand *strand);
