/* How much each thread did. */
#pragma once

#include "decoder/threads/merge.h"

struct activity {
	const struct thread *thread;
	uint64_t instructions, calls, gaps;
	uint64_t on_cpu_ns;
	uint64_t last_tsc; /* for its name */
};

/* An array of struct activity, in the order of thread_compare(), for the threads that had a CPU. */
GArray *activity_measure(Workers *workers, const struct selection *selection);

/* The part of a span that lies in the selected time. */
uint64_t selected_ns(const Trace *trace, const struct selection *selection, const struct span *span);
