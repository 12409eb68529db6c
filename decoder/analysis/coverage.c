#include "decoder/analysis/coverage.h"

#include "bundle/search.h"
#include "decoder/analysis/activity.h"

void flow_statistics_add(struct flow_statistics *sum, const struct flow_statistics *more)
{
	sum->segments += more->segments;
	sum->libipt_segments += more->libipt_segments;
	sum->sketched_steps += more->sketched_steps;
	sum->time_corrections += more->time_corrections;
	sum->skipped_bytes += more->skipped_bytes;
}

static void add_span(struct lane_coverage *lane, const struct span *span, uint64_t ns)
{
	enum gap_cause cause = span->state == SPAN_PAUSED ? GAP_NOT_TRACED : span->cause;

	if (span->thread && span->thread->idle && (!cause || cause == GAP_NOT_TRACED))
		lane->idle_ns += ns;
	else if (cause)
		lane->gap_ns[cause] += ns;
	else
		lane->decoded_ns += ns;
}

static int image_compare(const void *a, const void *b)
{
	const struct image *x = *(const struct image *const *)a, *y = *(const struct image *const *)b;

	return strcmp(x->path, y->path) ?: strcmp(x->build_id, y->build_id) ?: g_strcmp0(x->name, y->name);
}

struct coverage coverage_measure(Workers *workers, const struct selection *selection)
{
	const Trace *trace = workers_trace(workers);
	struct coverage coverage = { g_array_new(FALSE, FALSE, sizeof(struct lane_coverage)),
				     g_ptr_array_new() };
	g_autoptr(Merge) merge = merge_new_by_unit(workers, selection);
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < trace->lanes->len; i++)
		if (selection_has_lane(selection, g_array_index(trace->lanes, uint32_t, i)))
			g_array_append_vals(
				coverage.lanes,
				&(struct lane_coverage){ .lane = g_array_index(trace->lanes, uint32_t, i) },
				1);

	struct lane_coverage *lanes = (struct lane_coverage *)coverage.lanes->data;

	for (struct merged_span next; merge_next(merge, &next);) {
		const struct flow *flow = &next.batch->flow;
		size_t index = FIRST_WHERE(i, coverage.lanes->len, lanes[i].lane >= flow->unit.lane);

		add_span(&lanes[index], next.span, selected_ns(trace, selection, next.span));
		lanes[index].gaps[next.span->cause] += selection_counts_gap(selection, flow, next.span);
		if (next.opens_batch)
			flow_statistics_add(&lanes[index].statistics, &flow->statistics);
		if (next.span->event == EVENT_GAP && next.span->image && next.span->cause != GAP_PROBE &&
		    g_hash_table_add(listed, (void *)next.span->image))
			g_ptr_array_add(coverage.bad_images, (void *)next.span->image);
	}
	g_ptr_array_sort(coverage.bad_images, image_compare);
	return coverage;
}

void coverage_clear(struct coverage *coverage)
{
	g_array_unref(coverage->lanes);
	g_ptr_array_unref(coverage->bad_images);
}
