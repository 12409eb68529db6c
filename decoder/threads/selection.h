/* The part of a trace that a question is about. */
#pragma once

#include "decoder/flow/flow.h"

/* The arrays are borrowed, and NULL selects everything. All the conditions must hold. */
struct selection {
	uint64_t from_tsc, to_tsc; /* both included */
	GArray *lanes; /* uint32_t */
	GArray *pids, *tids; /* uint32_t */
	GPtrArray *comms;
	const struct thread *thread;
};

/* The bundle's whole window. */
struct selection selection_all(const Trace *trace);

bool selection_has_lane(const struct selection *selection, uint32_t lane);
/* Whether it picks among threads at all. If so, it leaves out time without an owner. */
bool selection_picks_threads(const struct selection *selection);
/* By the thread's id and name at that time. `thread` may be NULL. */
bool selection_has_thread_at(const struct selection *selection, const struct thread *thread, uint64_t tsc);
/* By any id and name that it ever had. */
bool selection_has_thread(const struct selection *selection, const struct thread *thread);

/* Whether the span counts as a gap. A loss that cuts a run short has two spans, and counts once. */
bool selection_counts_gap(const struct selection *selection, const struct flow *flow,
			  const struct span *span);

/* The ordinals of the span's instructions that lie in the selected time: [*first, *end). */
void selection_clip(const struct selection *selection, const struct flow *flow, const struct span *span,
		    uint64_t *first_insn, uint64_t *end_insn);
