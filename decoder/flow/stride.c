#include "decoder/flow/stride.h"

#define NO_CODE 0

#define IN_LOOP static inline __attribute__((always_inline))

/* What the loop keeps in registers. */
struct run {
	const uint8_t *at;
	uint32_t key; /* its code is what is left of the last packet */
	uint64_t insns, calls;
	struct step *step;
	uint64_t *top;
	struct stride_index strides;
};

/* What it keeps in memory. */
struct course {
	const uint8_t *end;
	uint64_t placement; /* in the high half, as in a place */
	uint64_t last_ip;
	struct target *targets;
	struct view view;
	struct packet_clock clock;
	struct tick *tick;
	const struct step *step_limit; /* leaves room for one step from each byte */
	const uint64_t *lowest_top, *highest_top;
};

/* It always writes above the top of the stack: that costs less than asking whether there is a call. */
IN_LOOP const struct stride *take_stride(struct run *run, const struct course *course)
{
	const struct stride *stride = stride_home(run->strides, run->key);

	if (G_UNLIKELY(stride->key != run->key) && !stride_bring_home(run->strides, run->key))
		return NULL;

	uint64_t *new_top = run->top - 1 + stride->lift / sizeof(*run->top);

	if (G_UNLIKELY(new_top < course->lowest_top || new_top > course->highest_top))
		return NULL;
	*run->step++ = step_of(course->placement | run->key);
	run->insns += stride->length & STRIDE_INSNS_MASK;
	run->calls += stride->calls;
	run->top[1] = course->placement | stride->pushed_key;
	run->top = new_top;
	run->key = stride->next_key;
	return stride;
}

IN_LOOP void go_to(struct run *run, struct course *course, uint64_t place)
{
	run->key ^= (uint32_t)place;
	course->placement = place & ~(uint64_t)UINT32_MAX;
}

IN_LOOP bool take_tnt(struct run *run, struct course *course, unsigned int opcode)
{
	run->at++;
	run->key ^= path_key(NODE_NONE, opcode >> 1);
	do {
		const struct stride *stride = take_stride(run, course);

		if (G_UNLIKELY(!stride))
			return false;
		if (stride_pops(stride))
			go_to(run, course, run->top[1]);
		if (G_LIKELY(stride->length & STRIDE_ENDS_PACKET))
			return true;
	} while (G_LIKELY(run->step < course->step_limit));
	return false;
}

IN_LOOP bool run_to_tip(struct run *run, struct course *course)
{
	run->key ^= path_key(NODE_NONE, PATH_TO_TIP);
	do {
		const struct stride *stride = take_stride(run, course);

		if (G_UNLIKELY(!stride))
			return false;
		if (G_LIKELY(stride->length & STRIDE_ENDS_PACKET))
			return true;
	} while (run->step < course->step_limit);
	return false;
}

IN_LOOP bool take_tip(struct run *run, struct course *course, unsigned int opcode)
{
	/* By the top three bits of the opcode. Without an address, the packet fits no segment. */
	static const uint64_t sizes[8] = { UINT64_MAX, 3, 5, 7, 7, UINT64_MAX, 9, UINT64_MAX };
	uint64_t size = sizes[opcode >> 5], ip = target_ip(run->at, course->last_ip);
	const struct target *target = target_slot(course->targets, ip);

	if (G_UNLIKELY(target->ip != ip || target->view_tag != course->view.tag ||
		       size > (size_t)(course->end - run->at) || !run_to_tip(run, course)))
		return false;
	/* Not taken from the stride, so that the next step need not wait for it. */
	run->key = 0;
	go_to(run, course, target->place);
	run->at += size;
	course->last_ip = ip;
	return true;
}

/* Longer ones are rare, and so is one that ends in an OVF (erratum SKD007). */
IN_LOOP bool take_cyc(struct run *run, struct course *course, unsigned int opcode)
{
	unsigned int extended = opcode >> 2 & 1, more = run->at[1] & -extended;

	if (G_UNLIKELY((more & 1) || load_le16(run->at + 1) == OPCODE_OVF || !course->clock.cycle_scale ||
		       run->at + extended >= course->end))
		return false;
	run->at += 1 + extended;
	*course->tick++ = (struct tick){ packet_clock_cyc(&course->clock, opcode >> 3 | more << 4),
					 run->insns, TICK_ESTIMATE };
	return true;
}

IN_LOOP bool take_mtc(struct run *run, struct course *course)
{
	struct packet_clock *clock = &course->clock;

	if (G_UNLIKELY(!clock->anchored || !clock->fresh || run->at + MTC_BYTES > course->end))
		return false;
	*course->tick++ = (struct tick){ packet_clock_mtc(clock, run->at[1]), run->insns, TICK_LOOSE };
	run->at += MTC_BYTES;
	return clock->tsc < course->view.recheck_tsc;
}

IN_LOOP bool skip_status(struct run *run, const struct course *course)
{
	bool is_host_pip = load_le16(run->at) == OPCODE_PIP && !(run->at[2] & PIP_NON_ROOT) &&
			   run->at + PIP_BYTES <= course->end;

	run->at += is_host_pip ? PIP_BYTES : 0;
	return is_host_pip;
}

/* A packet of one byte needs no check for the segment's end: a PSB or the fence stops the loop. */
IN_LOOP bool take_packet(struct run *run, struct course *course)
{
	unsigned int opcode = *run->at;

	if (G_LIKELY(!(opcode & 1) && opcode > 2))
		return take_tnt(run, course, opcode);
	if ((opcode & 3) == 3)
		return take_cyc(run, course, opcode);
	if ((opcode & 0x1f) == OPCODE_TIP)
		return take_tip(run, course, opcode);
	if (opcode == 0) {
		run->at += padding_bytes(run->at);
		return true;
	}
	return opcode == OPCODE_MTC ? take_mtc(run, course) : skip_status(run, course);
}

/* Out of line, so that the registers go to the run and not to the course. */
static __attribute__((noinline)) void take_packets(struct run *saved, struct course *course)
{
	struct run run = *saved;

	while (take_packet(&run, course))
		continue;
	*saved = run;
}

uint32_t strides_run(const struct stride_table *table, struct return_stack *stack, struct builder *builder)
{
	struct flow *flow = builder->tape.flow;
	struct feed *feed = &builder->feed;
	struct course course = {
		.end = feed->segment_end,
		.placement = 0,
		.last_ip = feed->last_ip,
		.targets = builder->targets,
		.view = builder->views[builder->in_kernel],
		.clock = feed->clock,
		.tick = flow->ticks + flow->tick_count,
		.step_limit = flow->steps + builder->tape.step_limit - (feed->segment_end - feed->at) - 1,
		.lowest_top = stack->places + stack->trusted_from,
		.highest_top = stack->places + RETURN_STACK_SIZE,
	};
	struct run run = { .at = feed->at,
			   .insns = tally_insns(builder->tape.tally),
			   .calls = builder->tape.tally >> TALLY_CALL_SHIFT,
			   .step = flow->steps + flow->step_count,
			   .top = stack->places + stack->depth,
			   .strides = table->index };

	go_to(&run, &course, place_of(builder->position, NO_CODE));
	if (run.step < course.step_limit)
		take_packets(&run, &course);
	feed->at = run.at;
	feed->last_ip = course.last_ip;
	feed->clock = course.clock;
	builder->position = place_position(course.placement | run.key);
	builder->tape.tally = tally_of(run.insns, run.calls);
	flow->step_count = run.step - flow->steps;
	flow->tick_count = course.tick - flow->ticks;
	stack->depth = run.top - stack->places;
	return MAX(path_key_code(run.key), PATH_TO_TIP);
}
