/*
 * How long a function's calls took, and where the time went. A call lasts until it is back in its caller, so
 * it includes the functions that it jumps to; but a jump back into the function starts the next call.
 */
#pragma once

#include "decoder/analysis/durations.h"
#include "decoder/analysis/stopwatch.h"

/* One that was seen from its entry to its end. */
struct timed_call {
	struct id id;
	const struct thread *thread;
	const struct function *function;
	uint64_t start_tsc;
	uint64_t duration_ns;
	struct time_parts parts; /* they add up to the duration */
};

/* The slower first; a total order that is the same in every run. */
int timed_call_compare(const void *a, const void *b);

struct latency_query {
	const GPtrArray *functions; /* const struct function * */
	size_t keep_slowest;
	/* Optional. Called for each complete call, when it ends. */
	void (*visit)(void *context, const struct timed_call *call);
	void *context;
};

struct latency {
	uint64_t calls; /* the complete ones, which are all that the rest describes */
	uint64_t cut_by_gap;
	uint64_t cut_by_edge; /* of the trace or the selection, or by a switch of fibers */
	struct time_parts total;
	uint64_t resolution_ns; /* shorter times are interpolated; UINT64_MAX if the trace has no regular
				   ticks */
	Durations *durations;
	GArray *slowest; /* struct timed_call, in order */
};
typedef struct latency Latency;

/* `workers` are those of a stack pass. Memory does not grow with the number of calls. */
Latency *latency_measure(Workers *workers, const struct selection *selection,
			 const struct latency_query *query);
void latency_free(Latency *latency);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Latency, latency_free)
