#include "decoder/flow/flow.h"

#include "bundle/search.h"

const char *span_event_name(enum span_event event)
{
	static const char *const names[SPAN_EVENTS] = {
		[EVENT_NONE] = "none",
		[EVENT_RESUME] = "resume",
		[EVENT_PAUSE] = "pause",
		[EVENT_INTERRUPT] = "interrupt",
		[EVENT_SWITCH] = "switch",
		[EVENT_GAP] = "gap",
		[EVENT_PTWRITE] = "ptwrite",
		[EVENT_TSX_BEGIN] = "tsx begin",
		[EVENT_TSX_COMMIT] = "tsx commit",
		[EVENT_TSX_ABORT] = "tsx abort",
		[EVENT_POWER] = "power",
	};

	return names[event];
}

void flow_clear(struct flow *flow)
{
	g_free(flow->spans);
	g_free(flow->steps);
	g_free(flow->ticks);
	*flow = (struct flow){};
}

void flow_copy(const struct flow *flow, struct flow *out)
{
	flow_clear(out);
	*out = *flow;
	out->span_room = flow->span_count;
	out->step_room = flow->step_count;
	out->tick_room = flow->tick_count;
	out->spans = g_memdup2(flow->spans, flow->span_count * sizeof(*flow->spans));
	out->steps = g_memdup2(flow->steps, flow->step_count * sizeof(*flow->steps));
	out->ticks = g_memdup2(flow->ticks, flow->tick_count * sizeof(*flow->ticks));
}

uint64_t flow_earliest_tsc(const struct flow *flow, size_t next_tick)
{
	size_t i = next_tick - 1;

	while (flow->ticks[i].kind == TICK_ESTIMATE)
		i--;
	/* Branches that were buffered at a tick still came after the packet before, and so after its ticks.
	 */
	for (uint64_t insn = flow->ticks[i].insn; flow->ticks[i].kind != TICK_FIRM; i--)
		if (flow->ticks[i].kind == TICK_LOOSE && flow->ticks[i].insn < insn)
			break;
	return flow->ticks[i].tsc;
}

static uint64_t latest_tsc(const struct flow *flow, size_t next_tick)
{
	while (flow->ticks[next_tick].kind == TICK_ESTIMATE)
		next_tick++;
	return flow->ticks[next_tick].tsc;
}

/* An estimate is held inside its owner's slice, so it can lie a little outside the ticks. */
static struct time_bounds bounds_around(const struct flow *flow, size_t next_tick, uint64_t estimate_tsc)
{
	return (struct time_bounds){ MIN(flow_earliest_tsc(flow, next_tick), estimate_tsc),
				     MAX(latest_tsc(flow, next_tick), estimate_tsc) };
}

static uint32_t tick_after(const struct flow *flow, const struct span *span, uint64_t insn)
{
	return span->first_tick + FIRST_WHERE(i, span->end_tick - span->first_tick,
					      flow->ticks[span->first_tick + i].insn > insn);
}

struct time_bounds flow_insn_bounds(const struct flow *flow, const struct span *span, uint64_t insn)
{
	struct pace pace = pace_over(flow, span);

	return bounds_around(flow, tick_after(flow, span, insn), pace_tsc(&pace, insn));
}

struct time_bounds flow_event_bounds(const struct flow *flow, const struct span *span)
{
	return bounds_around(flow, span->first_tick, span->start_tsc);
}

/* The span's ends, with its own ticks between them, are the points that time is drawn through. */
static inline __attribute__((always_inline)) struct tick knot(const struct pace *pace, int64_t index)
{
	const struct span *span = pace->span;

	if (index < span->first_tick)
		return (struct tick){ .tsc = span->start_tsc, .insn = span->first_insn };
	if (index >= span->end_tick)
		return (struct tick){ .tsc = span->end_tsc, .insn = span->end_insn };

	struct tick tick = pace->flow->ticks[index];

	tick.tsc = CLAMP(tick.tsc, span->start_tsc, span->end_tsc);
	return tick;
}

/* Questions mostly come in order, so the next few ticks are tried before a search. */
static uint32_t pace_next_tick(const struct pace *pace, uint64_t insn)
{
	const struct tick *ticks = pace->flow->ticks;

	if (insn >= pace->from_insn)
		for (uint32_t tick = pace->tick; tick < pace->tick + 8; tick++)
			if (tick == pace->span->end_tick || ticks[tick].insn > insn)
				return tick;
	return tick_after(pace->flow, pace->span, insn);
}

/*
 * Time that passes between two packets was spent on the way to the second. So of several ticks in a row, the
 * first is when the next instruction started, and the rest go to that instruction, not to the one before.
 */
void pace_seek(struct pace *pace, uint64_t insn)
{
	const struct span *span = pace->span;

	if (insn >= span->end_insn || insn <= span->first_insn) {
		*pace = (struct pace){ pace->flow,
				       span,
				       .from_insn = insn,
				       .insns = 1,
				       .tick = span->first_tick,
				       .from_tsc = insn >= span->end_insn ? span->end_tsc : span->start_tsc };
		return;
	}
	pace->tick = pace_next_tick(pace, insn - 1);

	struct tick from = knot(pace, (int64_t)pace->tick - 1), to = knot(pace, pace->tick);

	pace->ticks_per_insn =
		(MIN(to.tsc - from.tsc, UINT64_MAX >> PACE_SHIFT) << PACE_SHIFT) / (to.insn - from.insn);
	pace->from_insn = from.insn + 1;
	pace->from_tsc = from.tsc + (pace->ticks_per_insn >> PACE_SHIFT);
	pace->insns = MIN(to.insn, span->end_insn - 1) - from.insn;
}

uint64_t flow_insn_at(const struct flow *flow, const struct span *span, uint64_t tsc)
{
	struct pace pace = pace_over(flow, span);

	if (tsc <= span->start_tsc)
		return span->first_insn;
	if (tsc > span->end_tsc)
		return span->end_insn;
	return span->first_insn + FIRST_WHERE(i, span->end_insn - span->first_insn,
					      pace_tsc(&pace, span->first_insn + i) >= tsc);
}
