#include "decoder/formats/export/stretches.h"

struct lane {
	struct stretch turn, gap;
};

struct Stretches {
	const Trace *trace;
	const struct selection *selection;
	stretch_fn *take;
	void *context;
	GTree *lanes;
};

static int lane_compare(const void *a, const void *b, void *)
{
	return (a > b) - (a < b);
}

Stretches *stretches_new(const Trace *trace, const struct selection *selection, stretch_fn *take,
			 void *context)
{
	Stretches *stretches = g_new(Stretches, 1);

	*stretches = (Stretches){ trace, selection, take, context,
				  g_tree_new_full(lane_compare, NULL, NULL, g_free) };
	return stretches;
}

void stretches_free(Stretches *stretches)
{
	if (!stretches)
		return;
	g_tree_unref(stretches->lanes);
	g_free(stretches);
}

/* `next` is empty for a span that is no stretch of this kind. */
static void extend(Stretches *stretches, struct stretch *growing, const struct stretch *next)
{
	if (growing->thread == next->thread && growing->cause == next->cause &&
	    growing->image == next->image && growing->time.end_ns == next->time.start_ns) {
		growing->time.end_ns = next->time.end_ns;
		return;
	}
	if (growing->thread || growing->cause)
		stretches->take(stretches->context, growing);
	*growing = *next;
}

static struct lane *lane_of(Stretches *stretches, uint32_t number)
{
	struct lane *lane = g_tree_lookup(stretches->lanes, GUINT_TO_POINTER(number));

	if (!lane)
		g_tree_insert(stretches->lanes, GUINT_TO_POINTER(number), lane = g_new0(struct lane, 1));
	return lane;
}

void stretches_add(Stretches *stretches, const struct merged_span *merged)
{
	const struct timebase *timebase = &stretches->trace->timebase;
	const struct span *span = merged->span;
	uint64_t start_tsc = MAX(span->start_tsc, stretches->selection->from_tsc);
	uint64_t end_tsc = MAX(start_tsc, MIN(span->end_tsc, stretches->selection->to_tsc));
	struct stretch next = { .time = { timebase_ns(timebase, start_tsc), timebase_ns(timebase, end_tsc) },
				.thread = span->thread,
				.tsc = start_tsc,
				.lane = merged->batch->flow.unit.lane };
	struct lane *lane = lane_of(stretches, next.lane);

	extend(stretches, &lane->turn, &next);
	if (span->state == SPAN_GAP) {
		next.cause = span->cause;
		next.ip = span->ip;
		next.image = span->image;
	} else {
		next = (struct stretch){};
	}
	extend(stretches, &lane->gap, &next);
}

static gboolean finish_lane([[maybe_unused]] void *number, void *data, void *stretches)
{
	struct lane *lane = data;

	extend(stretches, &lane->turn, &(struct stretch){});
	extend(stretches, &lane->gap, &(struct stretch){});
	return FALSE;
}

void stretches_finish(Stretches *stretches)
{
	g_tree_foreach(stretches->lanes, finish_lane, stretches);
}
