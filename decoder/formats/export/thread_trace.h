/* One thread's PT, for tools that cannot be trusted to split a CPU's. A gap shows in it as an overflow. */
#pragma once

#include "decoder/formats/encode/replay.h"
#include "decoder/threads/selection.h"

/* A buffer is worth writing out at this size. */
#define THREAD_TRACE_FLUSH_BYTES (64U << 10)

struct thread_trace {
	struct encoder encoder;
	uint64_t end_tsc, next_ip; /* of its last span */
	bool has_run, in_gap;
};

struct thread_trace thread_trace_start(const Trace *trace);
void thread_trace_clear(struct thread_trace *thread_trace);

/* `replay` gives the graph and the filter. */
void thread_trace_add(struct thread_trace *thread_trace, struct replay replay,
		      const struct selection *selection, const struct flow *flow, const struct span *span);

/* Stops the trace after the last instruction. */
void thread_trace_finish(struct thread_trace *thread_trace);
