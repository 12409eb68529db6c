/*
 * The pass that builds call stacks. Workers digest each flow into its calls, returns and jumps between
 * functions; this pass replays them in each thread's order and tells a consumer. All callbacks come on the
 * caller's thread, in an order that does not depend on the number of workers.
 */
#pragma once

#include "decoder/threads/merge.h"
#include "decoder/threads/stack/frame.h"

/* Otherwise a look-back is a number of TSC ticks. */
#define LOOK_BACK_ALL UINT64_MAX
#define LOOK_BACK_DEFAULT (UINT64_MAX - 1) /* as far as LOOK_BACK_BYTES of trace reach */
#define LOOK_BACK_BYTES (128U << 20)

/* The workers of a pass must have been made with this. */
struct digester stack_digester(const Trace *trace, unsigned int jobs);

/* A return that went elsewhere than to its caller, and is no longjmp, exception, thunk, fiber or probe. */
struct stray_return {
	struct id id; /* of the return instruction */
	uint64_t expected_ip, actual_ip;
	const struct function *actual; /* what lies at actual_ip */
};

/*
 * Each callback is optional. They speak only of the selection: frames that are open when a thread enters it
 * open then, as `continued`, and those that are open when it leaves close as END_OPEN. So every frame that
 * opens also closes, innermost first. In `open` and `close` the frame is the top of the stack.
 */
struct stack_pass {
	void (*open)(struct stack_pass *pass, struct stack *stack, struct frame *frame);
	void (*close)(struct stack_pass *pass, struct stack *stack, struct frame *frame);
	/*
	 * Each span, with the stack as it was before the span's event; then, after the frames that opened and
	 * closed in it, its end. `stack` is NULL if it has no owner. A span may reach out of the selected
	 * time.
	 */
	void (*span)(struct stack_pass *pass, struct stack *stack, const struct merged_span *span);
	void (*span_end)(struct stack_pass *pass, struct stack *stack, const struct merged_span *span);
	/* The frame that returns is still on top. Next it closes, and `actual` takes its place as inferred.
	 */
	void (*stray)(struct stack_pass *pass, struct stack *stack, const struct stray_return *stray);
	/* The last word on a thread, after its frames have closed: the place to free stack->user. */
	void (*finish)(struct stack_pass *pass, struct stack *stack);
	/*
	 * The ground is a frame that stands for a stack's unknown callers. It opens before the first frame of
	 * a chain, and again whenever those continue; it closes after the last. It has the chain's id, and
	 * the depth of the next `outer` frame. Its own instructions are those that ran on an empty stack.
	 */
	void (*open_ground)(struct stack_pass *pass, struct stack *stack, struct frame *ground);
	void (*close_ground)(struct stack_pass *pass, struct stack *stack, struct frame *ground);
	/*
	 * After each read of the selection: whether to read it once more. From the first call on,
	 * `outer_frames` is complete, and setting `nested` costs no further read.
	 */
	bool (*again)(struct stack_pass *pass);
	void *context;

	/* How far before the selection to start reading. 0 starts with empty stacks. */
	uint64_t look_back;
	/* Reads the selection twice, so that frames known only from returns open before their callees, and no
	 * depth is negative. */
	bool nested;
	/* Callbacks of all threads come in time order. Otherwise spans do, each with all that happens in it.
	 */
	bool interleaved;
	/* How far past the selection to read on, like look_back and in silence, to fill `outer_frames`. */
	uint64_t look_ahead;

	bool stop; /* set it in a callback to end soon; open frames still close */
	uint64_t read_from_tsc; /* set by the pass: where it began to read */
	/* By the id of a ground, a GArray of the `outer` frames of its chain, innermost first. It is there
	 * with `nested`, `look_ahead` or `again`. */
	GHashTable *outer_frames;
};

void stacks_run(Workers *workers, const struct selection *selection, struct stack_pass *pass);

/* A copy of a stack at one moment. The frames are open, so only what is known at their start holds. */
struct snapshot {
	const struct thread *thread;
	GArray *frames; /* struct frame, outermost first; empty in a gap */
	uint64_t tsc; /* the moment, or when the thread last had a CPU before it */
	uint32_t lane; /* the one that it had then */
	bool on_cpu; /* at the moment */
	uint64_t ip; /* the next instruction of the innermost frame; 0 if unknown */
	enum gap_cause gap; /* why there are no frames */
	bool too_deep, unread; /* as in struct stack */
};

/* Counted from the outermost; NULL past the innermost. */
static inline struct frame *snapshot_frame(const struct snapshot *snapshot, size_t index)
{
	return index < snapshot->frames->len ? &g_array_index(snapshot->frames, struct frame, index) : NULL;
}

/* The innermost, or NULL. */
static inline struct frame *snapshot_top(const struct snapshot *snapshot)
{
	return snapshot_frame(snapshot, snapshot->frames->len - (size_t)1);
}

/*
 * The stacks after all that happened up to `tsc`, as struct snapshot in the order of thread_compare(). They
 * are those of the selected threads that ran within the look-back and are not known to be gone. The
 * selection's times are ignored. Unreferencing the array frees the frames.
 */
GArray *stacks_at(Workers *workers, const struct selection *selection, uint64_t tsc, uint64_t look_back);
