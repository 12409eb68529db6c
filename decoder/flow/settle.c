#include "decoder/flow/settle.h"

#include "decoder/flow/owners.h"

struct settling {
	struct flow *flow;
	const GArray *slices;
	const struct outage *outage, *outages_end;
	int32_t entered, left; /* the slices of the last shares, and of the last that reached its end */
	bool after_doubt; /* the span before was a run without an owner */
};

/* A cycle estimate may overshoot the next true time. */
static void hold_estimates(struct flow *flow)
{
	uint64_t limit_tsc = UINT64_MAX, held = 0;

	for (struct tick *first = flow->ticks, *tick = first + flow->tick_count; tick-- > first;) {
		if (G_UNLIKELY(tick->tsc > limit_tsc)) {
			tick->tsc = limit_tsc;
			held++;
		}
		limit_tsc = tick->tsc;
	}
	flow->statistics.time_corrections += held;
}

static uint64_t estimate_start(const struct flow *flow, const struct span *span)
{
	struct tick before = flow->ticks[span->first_tick - 1], after = flow->ticks[span->first_tick];
	uint64_t ticks = after.tsc - before.tsc;

	if (before.insn == span->first_insn)
		return before.tsc;
	/* Had the CPU been running for longer than a period, an MTC would have come. */
	if (flow->period_ticks)
		ticks = MIN(ticks, flow->period_ticks);
	return before.tsc + (uint64_t)((double)ticks * (double)(span->first_insn - before.insn) /
				       (double)(after.insn - before.insn));
}

/* Holding each span inside its slice is what keeps a thread's time from going back when it moves. */
static uint64_t start_of(const struct settling *settling, const struct draft_span *draft, uint64_t floor_tsc)
{
	uint64_t tsc = estimate_start(settling->flow, &draft->span);

	if (draft->first_slice != NO_SLICE) {
		uint64_t start_tsc =
			g_array_index(settling->slices, struct slice, draft->first_slice).start_tsc;

		tsc = draft->span.event == EVENT_SWITCH
			      ? start_tsc
			      : CLAMP(tsc, start_tsc, slice_end_tsc(settling->slices, draft->first_slice));
	}
	return CLAMP(tsc, floor_tsc, settling->flow->unit.to_tsc);
}

static void append(struct flow *flow, const struct span *span)
{
	if (flow->span_count == flow->span_room)
		flow->spans = g_renew(struct span, flow->spans, flow->span_room = 2 * flow->span_room + 16);
	flow->spans[flow->span_count++] = *span;
}

static void forget_event(struct span *span)
{
	span->event = EVENT_NONE;
	span->ip = span->payload = 0;
}

/* Appends the part of `rest` up to `tsc`. What is left begins without the event, unless that is a gap. */
static void append_until(struct flow *flow, struct span *rest, uint64_t tsc)
{
	struct span part = *rest;

	part.end_tsc = rest->start_tsc = CLAMP(tsc, rest->start_tsc, rest->end_tsc);
	append(flow, &part);
	if (rest->state == SPAN_PAUSED)
		forget_event(rest);
}

static void append_with_outages(struct settling *settling, struct span *rest, uint64_t tsc)
{
	for (; rest->state == SPAN_PAUSED && settling->outage < settling->outages_end; settling->outage++) {
		const struct outage *outage = settling->outage;

		if (outage->to_tsc < rest->start_tsc)
			continue;
		if (outage->from_tsc >= tsc)
			break;
		append_until(settling->flow, rest, outage->from_tsc);

		struct span gap = *rest;

		gap.state = SPAN_GAP;
		gap.event = EVENT_GAP;
		gap.cause = outage->cause;
		append_until(settling->flow, &gap, MIN(outage->to_tsc, tsc));
		rest->start_tsc = gap.start_tsc;
		if (outage->to_tsc > tsc)
			return;
	}
	append_until(settling->flow, rest, tsc);
}

/* Time without an owner is in no thread, so those that had the lane at its ends get a gap of no length. */
static void append_doubt(struct flow *flow, struct span span, const struct thread *thread)
{
	bool without_pt = flow->unit.hole && span.state == SPAN_PAUSED;

	if (!thread || thread->idle || without_pt)
		return;
	span.thread = thread;
	span.state = SPAN_GAP;
	span.event = EVENT_GAP;
	span.cause = GAP_OWNER_UNKNOWN;
	span.ip = span.payload = 0;
	append_until(flow, &span, span.start_tsc);
}

static void append_share(struct settling *settling, struct span *rest, int32_t index, uint64_t tsc)
{
	const struct slice *slice = &g_array_index(settling->slices, struct slice, index);

	if (index > settling->entered && slice->start_tsc >= settling->flow->unit.from_tsc)
		append_doubt(settling->flow, *rest, slice->first_owner);
	settling->entered = MAX(settling->entered, index);
	rest->thread = slice->thread;
	append_with_outages(settling, rest, tsc);
	if (index > settling->left && index + 1U < settling->slices->len && slice[1].start_tsc <= tsc) {
		append_doubt(settling->flow, *rest, slice->last_owner);
		settling->left = index;
	}
}

/* Each thread that had the lane meanwhile, or may have been the owner, gets its share. */
static void append_shares(struct settling *settling, const struct draft_span *draft, struct span rest)
{
	const struct slice *slices = (const struct slice *)settling->slices->data;
	int32_t index = draft->first_slice != NO_SLICE
				? draft->first_slice
				: (int32_t)slices_find(settling->slices, rest.start_tsc);
	int32_t last = rest.cause == GAP_OWNER_UNKNOWN ? draft->last_slice : NO_SLICE;

	for (;; index++) {
		bool more = index + 1U < settling->slices->len &&
			    (slices[index + 1].start_tsc < rest.end_tsc || index < last);

		append_share(settling, &rest, index, more ? slices[index + 1].start_tsc : rest.end_tsc);
		if (!more)
			return;
	}
}

static void settle_span(struct settling *settling, const struct draft_span *draft, struct span span)
{
	if (span.state == SPAN_RUNNING && draft->first_slice != NO_SLICE)
		span.thread = slices_owner(settling->slices, draft->first_slice, draft->last_slice,
					   span.ip && !ip_is_kernel(span.ip));
	/* What ended a run is as little anyone's as the run. */
	if (span.state == SPAN_PAUSED && settling->after_doubt)
		forget_event(&span);
	settling->after_doubt = span.state == SPAN_RUNNING && !span.thread;
	if (span.thread) {
		append(settling->flow, &span);
		return;
	}
	if (span.state == SPAN_RUNNING)
		span = (struct span){ .start_tsc = span.start_tsc,
				      .end_tsc = span.end_tsc,
				      .state = SPAN_GAP,
				      .event = EVENT_GAP,
				      .cause = GAP_OWNER_UNKNOWN,
				      .first_step = span.end_step,
				      .end_step = span.end_step,
				      .first_tick = span.first_tick,
				      .end_tick = span.end_tick,
				      .first_insn = span.end_insn,
				      .end_insn = span.end_insn };
	append_shares(settling, draft, span);
}

void tape_settle(struct tape *tape, const GArray *slices, const GArray *outages)
{
	struct flow *flow = tape->flow;
	struct settling settling = { .flow = flow,
				     .slices = slices,
				     .outage = (const struct outage *)outages->data,
				     .entered = NO_SLICE,
				     .left = NO_SLICE };
	uint64_t start_tsc = flow->unit.from_tsc;
	size_t count = tape->spans->len;

	settling.outages_end = outages->len ? settling.outage + outages->len : settling.outage;
	tape_open(tape, (struct span){ .state = SPAN_PAUSED }); /* only to mark where the last one ends */
	tape_tick(tape, (struct tick){ .tsc = flow->unit.to_tsc, .kind = TICK_FIRM });
	hold_estimates(flow);
	for (size_t i = 0; i < count; i++) {
		const struct draft_span *draft = &g_array_index(tape->spans, struct draft_span, i),
					*next = draft + 1;
		struct span span = draft->span;

		span.start_tsc = start_tsc;
		span.end_tsc = start_tsc =
			i + 1 < count ? start_of(&settling, next, start_tsc) : flow->unit.to_tsc;
		span.end_step = next->span.first_step;
		span.end_tick = next->span.first_tick;
		span.end_insn = next->span.first_insn;
		span.calls = (next->tally - draft->tally) >> TALLY_CALL_SHIFT;
		settle_span(&settling, draft, span);
	}
}
