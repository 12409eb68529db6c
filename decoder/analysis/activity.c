#include "decoder/analysis/activity.h"

uint64_t selected_ns(const Trace *trace, const struct selection *selection, const struct span *span)
{
	return timebase_ns(&trace->timebase, MIN(span->end_tsc, selection->to_tsc)) -
	       timebase_ns(&trace->timebase, MAX(span->start_tsc, selection->from_tsc));
}

/* Only the spans at the edges of a selection are counted step by step. */
static uint64_t calls_between(Graph *graph, const struct flow *flow, const struct span *span,
			      uint64_t first_insn, uint64_t end_insn)
{
	uint64_t calls = 0, insn = span->first_insn;
	struct path path;

	if (first_insn == span->first_insn && end_insn == span->end_insn)
		return span->calls;
	for (size_t step = span->first_step; step < span->end_step && insn < end_insn; step++) {
		path_follow(graph, flow->steps[step].key, &path);
		for (size_t i = 0; i < path.count; i++) {
			const struct node *node = &graph->nodes[path.nodes[i]];

			insn += node->insns;
			calls += node_is_call(node) && insn > first_insn && insn <= end_insn;
		}
	}
	return calls;
}

/* A thread can take another name in the midst of a span, which then counts from there or up to there. */
static void add_span(const Trace *trace, const struct selection *selection, struct merged_span next,
		     struct activity *activity)
{
	const GArray *identities = next.span->thread->identities;
	const struct identity *first = (const struct identity *)identities->data,
			      *end = first + identities->len;

	for (const struct identity *identity = thread_identity(next.span->thread, next.span->start_tsc);
	     identity < end && (identity == first || identity->tsc <= next.span->end_tsc); identity++) {
		struct selection part = *selection;
		uint64_t first_insn, end_insn;

		part.from_tsc = MAX(part.from_tsc, identity == first ? 0 : identity->tsc);
		part.to_tsc = MIN(part.to_tsc, identity + 1 < end ? identity[1].tsc - 1 : UINT64_MAX);
		if (part.from_tsc > part.to_tsc || part.from_tsc > next.span->end_tsc ||
		    part.to_tsc < next.span->start_tsc || (identity + 1 < end && identity[1].tsc == 0) ||
		    !selection_has_thread_at(selection, next.span->thread, part.from_tsc))
			continue;
		selection_clip(&part, &next.batch->flow, next.span, &first_insn, &end_insn);
		activity->thread = next.span->thread;
		activity->instructions += end_insn - first_insn;
		activity->calls +=
			calls_between(trace->graph, &next.batch->flow, next.span, first_insn, end_insn);
		activity->gaps += next.span->event == EVENT_GAP &&
				  part.from_tsc <= MAX(next.span->start_tsc, selection->from_tsc);
		activity->on_cpu_ns += selected_ns(trace, &part, next.span);
		activity->last_tsc = MIN(part.to_tsc, next.span->end_tsc);
	}
}

static int activity_compare(const void *a, const void *b)
{
	return thread_compare(((const struct activity *)a)->thread, ((const struct activity *)b)->thread);
}

GArray *activity_measure(Workers *workers, const struct selection *selection)
{
	g_autoptr(Merge) merge = merge_new(workers, selection, FORWARDS);
	GArray *activities = g_array_new(FALSE, TRUE, sizeof(struct activity));

	for (struct merged_span next; merge_next(merge, &next);) {
		const struct thread *thread = next.span->thread;

		if (!thread)
			continue;
		if (thread->index >= activities->len)
			g_array_set_size(activities, thread->index + 1);
		add_span(workers_trace(workers), selection, next,
			 &g_array_index(activities, struct activity, thread->index));
	}
	for (size_t i = activities->len; i-- > 0;)
		if (!g_array_index(activities, struct activity, i).thread)
			g_array_remove_index_fast(activities, i);
	g_array_sort(activities, activity_compare);
	return activities;
}
