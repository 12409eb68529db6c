/* What one thread did over a stretch of time: how the time divides, its callees, and its longest waits. */
#pragma once

#include "decoder/analysis/callees.h"
#include "decoder/analysis/stopwatch.h"

#define ACCOUNT_WAITS 3

/* The waits that had some time of one kind. */
struct waits {
	uint64_t count;
	struct wait longest[ACCOUNT_WAITS]; /* in order; those past the count are zero */
};

struct account {
	const struct thread *thread;
	uint64_t from_tsc, to_tsc;
	struct time_parts parts;
	struct waits blocked, runnable;
	Callees *callees;
};

/* `part` is PART_BLOCKED or PART_RUNNABLE. */
uint64_t wait_ticks(const struct wait *wait, enum time_part part);

/* `wait` may be NULL. */
void account_add_wait(struct account *account, const struct wait *wait);

/* The root's callees are the outermost frames. Free them with callees_free(). */
struct account account_measure(Workers *workers, const struct thread *thread, uint64_t from_tsc,
			       uint64_t to_tsc, uint64_t look_back);

/* The innermost callee that has a good share of its time on a CPU, or the interrupt that holds it; the root
 * if there is none. */
uint32_t account_busiest(const struct account *account);
