#include "decoder/threads/selection.h"

struct selection selection_all(const Trace *trace)
{
	return (struct selection){ .from_tsc = trace->manifest->start_tsc,
				   .to_tsc = trace->manifest->end_tsc };
}

static bool allows(const GArray *numbers, uint32_t number)
{
	for (size_t i = 0; numbers && i < numbers->len; i++)
		if (g_array_index(numbers, uint32_t, i) == number)
			return true;
	return !numbers;
}

bool selection_has_lane(const struct selection *selection, uint32_t lane)
{
	return allows(selection->lanes, lane);
}

bool selection_picks_threads(const struct selection *selection)
{
	return selection->pids || selection->tids || selection->comms || selection->thread;
}

/* The kernel keeps 15 bytes of a name, and people type all of it. */
static gboolean comm_matches(const void *typed, const void *comm)
{
	return strcmp(typed, comm) == 0 || (strlen(comm) == 15 && g_str_has_prefix(typed, comm));
}

static bool has_identity(const struct selection *selection, const struct thread *thread,
			 const struct identity *identity)
{
	return (!selection->thread || selection->thread == thread) &&
	       allows(selection->pids, thread->process->pid) && allows(selection->tids, identity->tid) &&
	       (!selection->comms ||
		g_ptr_array_find_with_equal_func(selection->comms, identity->comm, comm_matches, NULL));
}

bool selection_has_thread_at(const struct selection *selection, const struct thread *thread, uint64_t tsc)
{
	return !selection_picks_threads(selection) ||
	       (thread && has_identity(selection, thread, thread_identity(thread, tsc)));
}

bool selection_has_thread(const struct selection *selection, const struct thread *thread)
{
	if (!selection_picks_threads(selection))
		return true;
	for (size_t i = 0; thread && i < thread->identities->len; i++)
		if (has_identity(selection, thread, &g_array_index(thread->identities, struct identity, i)))
			return true;
	return false;
}

bool selection_counts_gap(const struct selection *selection, const struct flow *flow, const struct span *span)
{
	bool goes_on = flow->gap_goes_on && span == &flow->spans[flow->span_count - 1];

	return span->event == EVENT_GAP && !(goes_on && span->end_tsc <= selection->to_tsc);
}

void selection_clip(const struct selection *selection, const struct flow *flow, const struct span *span,
		    uint64_t *first_insn, uint64_t *end_insn)
{
	*first_insn = flow_insn_at(flow, span, selection->from_tsc);
	*end_insn = selection->to_tsc >= span->end_tsc ? span->end_insn
						       : flow_insn_at(flow, span, selection->to_tsc + 1);
	*end_insn = MAX(*end_insn, *first_insn);
}
