/*
 * Splits each thread's time into running, interrupts, runnable and blocked. The spans of a stack pass say
 * when a thread had no CPU; switch and wake records say why. It is fed from the callbacks of one pass.
 */
#pragma once

#include "decoder/threads/stack/stacks.h"

typedef struct Stopwatch Stopwatch;

enum time_part {
	PART_RUNNING,
	PART_INTERRUPTS, /* on a CPU, in an interrupt or a fault */
	PART_RUNNABLE,
	PART_BLOCKED, /* also where no record says why it had no CPU */
	TIME_PARTS
};

struct time_parts {
	uint64_t ns[TIME_PARTS];
};

/* "running", "interrupts", "runnable" or "blocked" */
const char *time_part_name(enum time_part part);
uint64_t time_parts_sum(const struct time_parts *parts);

/* A stretch without a CPU: blocked up to `ready_tsc`, and runnable from then on. */
struct wait {
	const struct thread *thread;
	uint64_t left_tsc, ready_tsc, back_tsc;
	enum leave_reason reason;
	uint32_t lane; /* the one that it was queued for */
	bool woken; /* a record tells of it, and the rest holds */
	bool in_interrupt;
	uint32_t waker_lane;
	uint64_t wake_tsc;
	const struct thread *waker; /* NULL if unknown */
};

/* The selection's arrays must outlive it. */
Stopwatch *stopwatch_new(const Trace *trace, const struct selection *selection);
void stopwatch_free(Stopwatch *stopwatch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stopwatch, stopwatch_free)

/*
 * Takes each span that has an owner. If `timing` and the thread waited before it, counts that wait and
 * returns it, valid until the next call. Readings compare only if all spans between them had `timing`.
 */
const struct wait *stopwatch_span(Stopwatch *stopwatch, const struct span *span, bool timing);
/* The same for a wait that the selection's end cuts short. It must come after all spans. */
const struct wait *stopwatch_end(Stopwatch *stopwatch, const struct thread *thread);

/* Take each FRAME_INTERRUPT, and use its `user`. */
void stopwatch_interrupt_opens(Stopwatch *stopwatch, const struct thread *thread, struct frame *frame);
void stopwatch_interrupt_closes(Stopwatch *stopwatch, const struct thread *thread, const struct frame *frame);

/* Only differences mean anything. Their parts add up to the difference of the times in nanoseconds. */
struct time_parts stopwatch_read(Stopwatch *stopwatch, const struct thread *thread, uint64_t tsc);
struct time_parts stopwatch_since(Stopwatch *stopwatch, const struct thread *thread, uint64_t tsc,
				  const struct time_parts *reading);
