#include "decoder/flow/stride.h"

/* The longest packet that the loop reads. */
#define SLACK_BYTES 9

#define OPCODE_TIP 0x0d
#define OPCODE_MTC 0x59
#define OPCODE_HOST_PIP 0x4302
#define PIP_BYTES 8
#define OPCODE_OVF 0xf302

/* What the loop keeps in registers. */
struct run {
	const uint8_t *at;
	uint32_t key;
	uint64_t placement; /* in the high half, as in a place */
	uint64_t tally;
	struct step *step;
	uint64_t *top;
};

/* What it only reads. */
struct course {
	struct stride_table table;
	struct builder *builder;
	struct view view;
	const struct step *step_limit;
	const uint64_t *lowest_top;
	size_t top_range_bytes;
};

static inline const struct stride *stride_ahead(const struct run *run, const struct course *course)
{
	const struct stride *stride = stride_home(course->table, run->key);

	if (G_UNLIKELY(stride->key != run->key) && !stride_table_bring_home(course->table, run->key))
		return NULL;

	uintptr_t new_top = (uintptr_t)(run->top + stride_depth_change(stride));

	if (G_UNLIKELY(new_top - (uintptr_t)course->lowest_top > course->top_range_bytes ||
		       run->step == course->step_limit))
		return NULL;
	return stride;
}

static inline void go_to(struct run *run, uint64_t place)
{
	run->key |= (uint32_t)place;
	run->placement = place & ~(uint64_t)UINT32_MAX;
}

/* It always writes above the top of the stack: that costs less than asking whether there is a call. */
static inline void take_stride(struct run *run, const struct stride stride)
{
	*run->step++ = (struct step){ run->key, run->placement >> 32 };
	run->tally += stride.effect & EFFECT_TALLY_MASK;
	run->top[1] = run->placement | path_key(stride.effect >> EFFECT_PUSH_SHIFT, 0);
	run->top += stride_depth_change(&stride);
	run->key = stride.next_key;
}

static inline bool take_tnt(struct run *run, const struct course *course, uint8_t opcode)
{
	run->at++;
	run->key += (opcode >> 1) - PATH_TO_TIP;
	do {
		const struct stride *found = stride_ahead(run, course);

		if (G_UNLIKELY(!found))
			return false;

		struct stride stride = *found;

		take_stride(run, stride);
		if (stride_depth_change(&stride) < 0)
			go_to(run, run->top[1]);
	} while ((run->key & PATH_CODE_MASK) != PATH_TO_TIP);
	return true;
}

static inline bool take_tip(struct run *run, const struct course *course, uint8_t opcode)
{
	/* By the top three bits of the opcode. */
	static const struct {
		uint64_t taken, kept, sign, size_bytes;
	} forms[8] = {
		[1] = { 0xffff, ~0ULL << 16, 0, 3 },
		[2] = { 0xffffffff, ~0ULL << 32, 0, 5 },
		[3] = { 0xffffffffffff, 0, 1ULL << 47, 7 },
		[4] = { 0xffffffffffff, ~0ULL << 48, 0, 7 },
		[6] = { UINT64_MAX, 0, 0, 9 },
	};
	typeof(&forms[0]) form = &forms[opcode >> 5];
	struct feed *feed = &course->builder->feed;
	uint64_t ip = (((feed->last_ip & form->kept) | (load_le64(run->at + 1) & form->taken)) ^ form->sign) -
		      form->sign;
	const struct target *target = target_slot(course->builder->targets, ip);

	if (G_UNLIKELY(target->ip != ip || target->view_tag != course->view.tag || !form->size_bytes))
		return false;
	for (bool arrived = false; !arrived;) {
		const struct stride *stride = stride_ahead(run, course);

		if (G_UNLIKELY(!stride))
			return false;
		arrived = stride->effect >> EFFECT_TIP_BIT & 1;
		take_stride(run, *stride);
	}
	/* Not taken from the stride, so that the next step need not wait for it. */
	run->key = PATH_TO_TIP;
	go_to(run, target->place);
	run->at += form->size_bytes;
	feed->last_ip = ip;
	return true;
}

static inline void add_tick(const struct run *run, struct flow *flow, uint64_t tsc, enum tick_kind kind)
{
	flow->ticks[flow->tick_count++] = (struct tick){ tsc, tally_insns(run->tally), kind };
}

/* Longer ones are rare, and so is one that ends in an OVF (erratum SKD007). */
static inline bool take_cyc(struct run *run, struct builder *builder, uint8_t opcode)
{
	unsigned int extended = opcode >> 2 & 1, more = run->at[1] & -extended;

	if (G_UNLIKELY((more & 1) || load_le16(run->at + 1) == OPCODE_OVF ||
		       !builder->feed.clock.cycle_scale))
		return false;
	run->at += 1 + extended;
	add_tick(run, builder->tape.flow, packet_clock_cyc(&builder->feed.clock, opcode >> 3 | more << 4),
		 TICK_ESTIMATE);
	return true;
}

static inline bool take_mtc(struct run *run, const struct course *course)
{
	struct packet_clock *clock = &course->builder->feed.clock;

	if (G_UNLIKELY(!clock->counting || !clock->fresh))
		return false;
	add_tick(run, course->builder->tape.flow, packet_clock_mtc(clock, run->at[1]), TICK_LOOSE);
	run->at += 2;
	return clock->tsc < course->view.recheck_tsc;
}

static inline bool skip_status(struct run *run)
{
	bool is_host_pip = load_le16(run->at) == OPCODE_HOST_PIP && !(run->at[2] & PIP_NON_ROOT);

	run->at += is_host_pip ? PIP_BYTES : 0;
	return is_host_pip;
}

static inline bool take_packet(struct run *run, const struct course *course)
{
	uint8_t opcode = *run->at;

	if (!(opcode & 1) && opcode > 2)
		return take_tnt(run, course, opcode);
	if ((opcode & 0x1f) == OPCODE_TIP)
		return take_tip(run, course, opcode);
	if (opcode == 0) {
		run->at += __builtin_ctzll(load_le64(run->at) | 1ULL << 56) / 8;
		return true;
	}
	if (opcode == OPCODE_MTC)
		return take_mtc(run, course);
	return (opcode & 3) == 3 ? take_cyc(run, course->builder, opcode) : skip_status(run);
}

uint32_t strides_run(const struct stride_table *table, struct return_stack *stack, struct builder *builder)
{
	struct flow *flow = builder->tape.flow;
	const struct course course = {
		.table = *table,
		.builder = builder,
		.view = builder->views[builder->in_kernel],
		.step_limit = flow->steps + builder->tape.step_limit,
		.lowest_top = stack->places + stack->trusted_from,
		.top_range_bytes = (RETURN_STACK_SIZE - stack->trusted_from) * sizeof(*stack->places),
	};
	struct run run = { .at = builder->feed.at,
			   .tally = builder->tape.tally,
			   .step = flow->steps + flow->step_count,
			   .top = stack->places + stack->depth };

	go_to(&run, place_of(builder->position, PATH_TO_TIP));
	for (const uint8_t *limit = builder->feed.segment_end - SLACK_BYTES;
	     run.at < limit && take_packet(&run, &course);)
		continue;
	builder->feed.at = run.at;
	builder->position = place_position(run.placement | run.key);
	builder->tape.tally = run.tally;
	flow->step_count = run.step - flow->steps;
	stack->depth = run.top - stack->places;
	return run.key & PATH_CODE_MASK;
}
