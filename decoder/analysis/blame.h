/* Who kept a thread waiting, and who kept that one waiting in turn. */
#pragma once

#include "decoder/analysis/account.h"

#define BLAME_MAX_DEPTH 8
#define BLAME_HOLDERS 3

enum waker_kind {
	WAKER_NONE, /* no record tells, or the wait outlasts the trace */
	WAKER_THREAD,
	WAKER_INTERRUPT,
	/* Interrupt context during a thread's system call, without kernel trace to say whose work it was.
	 * Loopback networking wakes in this way. */
	WAKER_LIKELY_THREAD,
};

struct holder {
	const struct thread *thread; /* NULL if unknown */
	uint64_t ticks;
};

/* One part of one wait. */
struct blame {
	unsigned int depth; /* above 0, it explains the `meanwhile` of the last one with a lower depth */
	enum time_part part; /* PART_BLOCKED or PART_RUNNABLE */
	struct wait wait;
	uint64_t wait_count; /* how many of this kind the thread had */
	bool same_wait; /* as an earlier one, which is its other part */
	struct snapshot waiter; /* a snapshot that could not be taken has no frames */
	/* If blocked. For an interrupt, the frames are only its own. */
	enum waker_kind waker_kind;
	struct snapshot waker;
	/* If runnable: those that had the CPU longest, in order, as long as they have ticks. */
	struct holder holders[BLAME_HOLDERS];
	/* Of the waker or the first holder. Its thread is NULL if that is no thread, or the idle one. */
	struct account meanwhile;
};

/*
 * An array of struct blame, which owns what they hold, for the account's waits of at least `least_ticks`. The
 * longest comes first, and each is followed by its chain.
 */
GArray *blame_waits(Workers *workers, const struct account *account, uint64_t least_ticks,
		    uint64_t look_back);
