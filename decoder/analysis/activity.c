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

/* Adds what the selection holds of the span, from `from_tsc` and before `until_tsc`. */
static void add_part(const Trace *trace, struct selection part, struct merged_span next, uint64_t from_tsc,
		     uint64_t until_tsc, struct activity *activity)
{
	const struct span *span = next.span;
	bool starts_span = from_tsc <= MAX(span->start_tsc, part.from_tsc);
	uint64_t first_insn, end_insn;

	part.from_tsc = MAX(part.from_tsc, from_tsc);
	if (part.from_tsc > part.to_tsc || part.from_tsc >= until_tsc ||
	    !selection_has_thread_at(&part, span->thread, from_tsc))
		return;
	part.to_tsc = MIN(part.to_tsc, until_tsc);
	activity->on_cpu_ns += selected_ns(trace, &part, span);
	part.to_tsc = MIN(part.to_tsc, until_tsc - 1);
	selection_clip(&part, &next.batch->flow, span, &first_insn, &end_insn);
	activity->thread = span->thread;
	activity->instructions += end_insn - first_insn;
	activity->calls += calls_between(trace->graph, &next.batch->flow, span, first_insn, end_insn);
	activity->gaps += starts_span && selection_counts_gap(&part, &next.batch->flow, span);
	activity->last_tsc = MAX(activity->last_tsc, MIN(part.to_tsc, span->end_tsc));
}

/* A thread can take another name in the midst of a span, and be selected by only one of them. */
static void add_span(const Trace *trace, const struct selection *selection, struct merged_span next,
		     struct activity *activity)
{
	const GArray *identities = next.span->thread->identities;
	const struct identity *identity = thread_identity(next.span->thread, next.span->start_tsc);
	const struct identity *last = &g_array_index(identities, struct identity, identities->len - 1);
	uint64_t from_tsc = next.span->start_tsc;

	for (; identity < last && identity[1].tsc <= next.span->end_tsc; from_tsc = (++identity)->tsc)
		add_part(trace, *selection, next, from_tsc, identity[1].tsc, activity);
	add_part(trace, *selection, next, from_tsc, UINT64_MAX, activity);
}

static int activity_compare(const void *a, const void *b)
{
	return thread_compare(((const struct activity *)a)->thread, ((const struct activity *)b)->thread);
}

GArray *activity_measure(Workers *workers, const struct selection *selection)
{
	g_autoptr(Merge) merge = merge_new_by_unit(workers, selection);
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
