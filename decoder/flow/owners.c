#include "decoder/flow/owners.h"

/* More than the kernel runs from a switch record to the stack switch, with any tracers attached. */
#define SWITCH_MAX_INSNS 50000

static const struct slice *slice_at(const GArray *slices, size_t index)
{
	return &g_array_index(slices, struct slice, index);
}

uint64_t slice_end_tsc(const GArray *slices, size_t index)
{
	while (++index < slices->len)
		if (slice_at(slices, index)->switched_in)
			return slice_at(slices, index)->start_tsc;
	return UINT64_MAX;
}

static bool is_idle(const GArray *slices, size_t index)
{
	return slice_at(slices, index)->thread && slice_at(slices, index)->thread->idle;
}

const struct thread *slices_owner(const GArray *slices, size_t first, size_t last, bool user)
{
	const struct thread *owner = slice_at(slices, first)->thread;

	for (size_t i = first + 1; owner && i <= last; i++)
		if (slice_at(slices, i)->thread != owner && !(user && is_idle(slices, i)))
			return NULL;
	return user && is_idle(slices, first) ? NULL : owner;
}

/* Time moves on, so the answer is nearly always the floor or just above it. */
static int32_t slice_holding(const struct owners *owners, uint64_t tsc)
{
	for (uint32_t i = owners->floor;
	     i < owners->floor + 4U && slice_at(owners->slices, i)->start_tsc <= tsc; i++)
		if (i + 1 == owners->slices->len || slice_at(owners->slices, i + 1)->start_tsc > tsc)
			return (int32_t)i;
	return (int32_t)slices_find(owners->slices, tsc);
}

uint64_t owners_next_tsc(struct owners *owners)
{
	size_t next = slice_holding(owners, owners->feed->clock.tsc) + 1;

	return next < owners->slices->len ? slice_at(owners->slices, next)->start_tsc : UINT64_MAX;
}

static struct horizon horizon_now(struct owners *owners)
{
	return feed_horizon(owners->feed, owners_next_tsc(owners));
}

static void begin_chain(struct owners *owners, int32_t low, int32_t high)
{
	owners->open = true;
	owners->lost = false;
	owners->high = MAX(high, owners->floor);
	owners->low = CLAMP(low, owners->floor, owners->high);
	owners->switches = 0;
	owners->first_span = owners->tape->spans->len;
}

/*
 * A stack switch that is long overdue cannot still be to come: it was before the chain began. Nor can one
 * whose record the old thread's trace would have stopped before.
 */
static void rule_out_pending_switch(struct owners *owners)
{
	const struct span *first =
		&g_array_index(owners->tape->spans, struct draft_span, owners->first_span).span;
	const struct flow *flow = owners->tape->flow;

	if (owners->low == owners->high || owners->switches)
		return;

	uint64_t record_tsc = slice_at(owners->slices, owners->low + 1)->start_tsc;
	bool stopped = owners->stops_before_switches && tape_last(owners->tape)->span.state == SPAN_PAUSED;

	if (record_tsc <= flow_earliest_tsc(flow, first->first_tick) &&
	    (stopped || record_tsc < owners->switched_tsc ||
	     tally_insns(owners->tape->tally) - first->first_insn > SWITCH_MAX_INSNS ||
	     owners->feed->clock.tsc - record_tsc > owners->switch_ticks))
		owners->low++;
}

void owners_close(struct owners *owners)
{
	GArray *spans = owners->tape->spans;

	if (!owners->open)
		return;
	owners->open = false;
	if (owners->first_span < spans->len)
		rule_out_pending_switch(owners);
	for (size_t i = owners->first_span; i < spans->len; i++) {
		struct draft_span *draft = &g_array_index(spans, struct draft_span, i);
		int32_t since = (int32_t)(owners->switches - draft->switches);

		draft->first_slice = owners->lost ? NO_SLICE : owners->low - since;
		draft->last_slice = owners->lost ? NO_SLICE : owners->high - since;
	}
	owners->floor = owners->low;
}

void owners_enter_kernel(struct owners *owners, struct horizon horizon, bool between_switches)
{
	int32_t low = slice_holding(owners, owners->feed->clock.tsc);

	if (!between_switches && slice_at(owners->slices, low)->switched_in)
		low--;
	begin_chain(owners, low, slice_holding(owners, horizon.tsc));
}

static const struct thread *user_owner(struct owners *owners)
{
	while (owners->low < owners->high && is_idle(owners->slices, owners->low))
		owners->low++;
	while (owners->low < owners->high && is_idle(owners->slices, owners->high))
		owners->high--;
	return slices_owner(owners->slices, owners->low, owners->high, true);
}

/* Returns false if the chain cannot be in user code now. */
static bool narrow_to_user(struct owners *owners)
{
	uint64_t now = owners->feed->clock.tsc;

	if (owners->lost)
		return slice_holding(owners, now) <= owners->high;
	if (slice_end_tsc(owners->slices, owners->high) <= now) {
		owners->lost = true; /* it missed a stack switch, and there is no telling when */
		return false;
	}
	while (slice_end_tsc(owners->slices, owners->low) <= now)
		owners->low++;
	if (owners->low < owners->high)
		owners->high =
			CLAMP(slice_holding(owners, horizon_now(owners).tsc), owners->low, owners->high);
	return true;
}

const struct thread *owners_enter_user(struct owners *owners, const struct horizon *exact, bool may_switch,
				       bool *new_chain)
{
	*new_chain = !owners->open || !narrow_to_user(owners);
	if (*new_chain) {
		owners_close(owners);

		struct horizon horizon = exact ? *exact : horizon_now(owners);
		int32_t high = slice_holding(owners, horizon.tsc);

		begin_chain(owners,
			    horizon.unbroken && !may_switch ? high
							    : slice_holding(owners, owners->feed->clock.tsc),
			    high);
	}
	return owners->lost ? NULL : user_owner(owners);
}

void owners_switch_stack(struct owners *owners)
{
	const struct flow *flow = owners->tape->flow;
	int32_t low = MAX(owners->low + 1, slice_holding(owners, flow_earliest_tsc(flow, flow->tick_count)));
	int32_t high = slice_holding(owners, horizon_now(owners).tsc);

	while (low <= high && !slice_at(owners->slices, low)->switched_in)
		low++;
	if (!owners->lost && low <= MIN(high, owners->high + 1)) {
		owners->low = low;
		owners->high = MIN(high, owners->high + 1);
		owners->switches++;
		return;
	}
	owners_close(owners);
	begin_chain(owners, MIN(low, high), high);
	owners->lost = low > high;
}
