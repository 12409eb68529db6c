#include "decoder/flow/leg.h"

#include "bundle/search.h"

static bool has_same_returns(const struct waypoint *start, const struct return_stack *stack)
{
	if (start->return_count > stack->depth - stack->trusted_from)
		return false;
	for (uint32_t i = 0; i < start->return_count; i++)
		if (start->returns[i] != stack->places[stack->depth - i])
			return false;
	return true;
}

/* How many of the stack's entries the leg leaves as they are. A floor that rose is one of calls forgotten. */
static uint32_t depth_left(const struct leg *leg, const struct return_stack *stack)
{
	int64_t untouched =
		(int64_t)(stack->depth - leg->start.return_count) + leg->end.floor - leg->start.floor;

	return leg->end.floor > leg->start.floor ? 0 : MAX(untouched, 0);
}

static bool fits(const struct leg *leg, const struct return_stack *stack, const struct builder *builder)
{
	const struct tape *tape = &builder->tape;

	return leg->view_tag == builder->views[builder->in_kernel].tag &&
	       leg->start.place == place_of(builder->position, 0) &&
	       leg->start.last_ip == builder->feed.last_ip && has_same_returns(&leg->start, stack) &&
	       depth_left(leg, stack) + leg->end.return_count <= RETURN_STACK_SIZE &&
	       tape->flow->step_count + (leg->end.step - leg->start.step) <= tape->step_limit;
}

static size_t timings_before(const struct lexemes *lexemes, const struct waypoint *waypoint)
{
	return FIRST_WHERE(i, lexemes->timing_count, lexemes->timing_tokens[i] > waypoint->timing_bound);
}

/* Returns false, with the builder as it was, if the time does not simply run on within the leg's view. */
static G_GNUC_NO_INLINE bool add_ticks(const struct lexemes *lexemes, const struct leg *leg,
				       struct builder *builder)
{
	struct flow *flow = builder->tape.flow;
	struct packet_clock clock = builder->feed.clock;
	struct tick *tick = flow->ticks + flow->tick_count;
	const uint16_t *timings = lexemes->timings, *tokens = lexemes->timing_tokens;
	const uint64_t *insns_before = lexemes->tokens - 1;
	uint64_t base_insn = tally_insns(builder->tape.tally) - leg->start.insns;
	uint64_t recheck_tsc = builder->views[builder->in_kernel].recheck_tsc;

	for (size_t i = timings_before(lexemes, &leg->start), end = timings_before(lexemes, &leg->end);
	     i < end; i++) {
		uint64_t insn = tally_insns(base_insn + insns_before[tokens[i]]);

		if (G_LIKELY(!(timings[i] & TIMING_IS_MTC) && clock.cycle_scale))
			*tick++ = (struct tick){ packet_clock_cyc(&clock, timings[i]), insn, TICK_ESTIMATE };
		else if ((timings[i] & TIMING_IS_MTC) && clock.anchored && clock.fresh &&
			 packet_clock_mtc(&clock, timings[i]) < recheck_tsc)
			*tick++ = (struct tick){ clock.tsc, insn, TICK_LOOSE };
		else
			return false;
	}
	builder->feed.clock = clock;
	flow->tick_count = tick - flow->ticks;
	return true;
}

static void move_to_end(const struct leg *leg, struct return_stack *stack, struct builder *builder)
{
	const struct waypoint *start = &leg->start, *end = &leg->end;
	struct flow *flow = builder->tape.flow;

	memcpy(flow->steps + flow->step_count, start->step, (end->step - start->step) * sizeof(*flow->steps));
	flow->step_count += end->step - start->step;
	flow->statistics.sketched_steps += end->step - start->step;
	builder->tape.tally += tally_of(end->insns - start->insns, end->calls - start->calls);
	builder->feed.at += end->offset - start->offset;
	builder->feed.last_ip = end->last_ip;
	builder->position = place_position(end->place);
	stack->depth = depth_left(leg, stack);
	stack->trusted_from = MIN(stack->trusted_from, stack->depth);
	for (uint32_t i = end->return_count; i--;)
		stack->places[++stack->depth] = end->returns[i];
}

const struct leg *leg_take(struct sketch *sketch, struct return_stack *stack, struct builder *builder)
{
	while (sketch->next_leg < sketch->leg_count) {
		const struct leg *leg = &g_array_index(sketch->legs, struct leg, sketch->next_leg);
		const uint8_t *start = sketch->lexemes.bytes + leg->start.offset;

		if (start > builder->feed.at)
			break;
		sketch->next_leg++;
		if (start == builder->feed.at && fits(leg, stack, builder) &&
		    add_ticks(&sketch->lexemes, leg, builder)) {
			move_to_end(leg, stack, builder);
			return leg;
		}
	}
	return NULL;
}
