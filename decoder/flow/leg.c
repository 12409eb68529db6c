#include "decoder/flow/leg.h"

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
	       leg->start.at.last_ip == builder->feed.last_ip && has_same_returns(&leg->start, stack) &&
	       depth_left(leg, stack) + leg->end.return_count <= RETURN_STACK_SIZE &&
	       tape->flow->step_count + (leg->end.step - leg->start.step) <= tape->step_limit;
}

/* Lists the clock's time, and then that of each MTC. */
static void time_mtcs(struct packet_clock *saved, const uint8_t *mtcs, size_t count, uint64_t *out)
{
	struct packet_clock clock = *saved;

	*out++ = clock.tsc;
	for (size_t i = 0; i < count; i++)
		out[i] = packet_clock_mtc(&clock, mtcs[i]);
	*saved = clock;
}

/* Returns the cycles since the last MTC. It has no branch on the kind of timing, which is unpredictable. */
static G_GNUC_NO_INLINE LEXER_CPU uint64_t write_ticks(const struct sketch *sketch, const struct leg *leg,
						       const struct builder *builder, struct tick *out)
{
	const uint16_t *timings = sketch->lexemes.timings, *tokens = sketch->lexemes.timing_tokens;
	const uint64_t *tallies = sketch->lexemes.tokens - 1, *true_tsc = sketch->true_tscs;
	uint64_t base = builder->tape.tally - leg->start.tally;
	uint64_t cycles = builder->feed.clock.cycles, scale = builder->feed.clock.cycle_scale;

#pragma GCC unroll 2
	for (size_t i = leg->start.at.moment.timings, end = leg->end.at.moment.timings; i < end; i++) {
		uint64_t is_mtc = timings[i] / TIMING_IS_MTC;

		true_tsc += is_mtc;
		cycles = (cycles + timings[i]) & (is_mtc - 1);
		*out++ = (struct tick){ *true_tsc + cycles_in_ticks(cycles, scale),
					tally_insns(base + tallies[tokens[i]]), is_mtc * TICK_LOOSE };
	}
	return cycles;
}

/* Returns false, with the builder as it was, if the time does not simply run on within the leg's view. */
static bool add_ticks(const struct sketch *sketch, const struct leg *leg, struct builder *builder)
{
	struct flow *flow = builder->tape.flow;
	struct packet_clock clock = builder->feed.clock;
	struct moment from = leg->start.at.moment, to = leg->end.at.moment;
	size_t timings = to.timings - from.timings, mtcs = to.mtcs - from.mtcs;

	if ((mtcs && !(clock.anchored && clock.fresh)) || (timings > mtcs && !clock.cycle_scale))
		return false;
	time_mtcs(&clock, sketch->lexemes.mtcs + from.mtcs, mtcs, sketch->true_tscs);
	if (mtcs && clock.tsc >= builder->views[builder->in_kernel].recheck_tsc)
		return false;
	clock.cycles = write_ticks(sketch, leg, builder, flow->ticks + flow->tick_count);
	builder->feed.clock = clock;
	flow->tick_count += timings;
	return true;
}

static void move_to_end(const struct leg *leg, struct return_stack *stack, struct builder *builder)
{
	const struct waypoint *start = &leg->start, *end = &leg->end;
	struct flow *flow = builder->tape.flow;

	memcpy(flow->steps + flow->step_count, start->step, (end->step - start->step) * sizeof(*flow->steps));
	flow->step_count += end->step - start->step;
	flow->statistics.sketched_steps += end->step - start->step;
	builder->tape.tally += end->tally - start->tally;
	builder->feed.at += end->at.offset - start->at.offset;
	builder->feed.last_ip = end->at.last_ip;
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
		const uint8_t *start = sketch->lexemes.bytes + leg->start.at.offset;

		if (start > builder->feed.at)
			break;
		sketch->next_leg++;
		if (start == builder->feed.at && fits(leg, stack, builder) &&
		    add_ticks(sketch, leg, builder)) {
			move_to_end(leg, stack, builder);
			return leg;
		}
	}
	return NULL;
}
