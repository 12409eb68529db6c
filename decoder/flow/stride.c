#include "decoder/flow/stride.h"

#define FIRST_TABLE_BITS 12
#define MAX_TABLE_BITS 20
#define KEPT_CALLS 64
/* The longest packet that the loop reads. */
#define SLACK_BYTES 9

#define OPCODE_TIP 0x0d
#define OPCODE_MTC 0x59

void return_stack_make_room(struct return_stack *stack)
{
	if (stack->depth < RETURN_RING - PATH_MAX_PUSHES)
		return;

	uint32_t dropped = stack->depth - KEPT_CALLS;

	memmove(stack->nodes, stack->nodes + dropped, KEPT_CALLS * sizeof(*stack->nodes));
	memmove(stack->placements, stack->placements + dropped, KEPT_CALLS * sizeof(*stack->placements));
	stack->depth = KEPT_CALLS;
	stack->trusted_from -= MIN(stack->trusted_from, dropped);
}

static struct stride_table table_sized(uint32_t bits)
{
	return (struct stride_table){ g_aligned_alloc0(1U << bits, sizeof(struct stride), 64), bits, 0 };
}

void stride_table_init(struct stride_table *table)
{
	*table = table_sized(FIRST_TABLE_BITS);
}

void stride_table_clear(struct stride_table *table)
{
	g_aligned_free(table->slots);
}

/* The key's slot, or the empty one where it belongs. */
static inline struct stride *slot_for(struct stride *slots, uint32_t shift, uint32_t key)
{
	uint32_t index = key * 0x9e3779b1 >> shift;

	while (G_UNLIKELY(slots[index].key != key) && slots[index].key)
		index = (index + 1) & (UINT32_MAX >> shift);
	return &slots[index];
}

/* A table at its largest starts afresh, which bounds memory. */
static void table_grow(struct stride_table *table)
{
	struct stride_table grown = table_sized(MIN(table->bits + 1, MAX_TABLE_BITS));

	for (uint32_t i = 0; grown.bits > table->bits && i < 1U << table->bits; i++) {
		if (table->slots[i].key) {
			*slot_for(grown.slots, 32 - grown.bits, table->slots[i].key) = table->slots[i];
			grown.count++;
		}
	}
	stride_table_clear(table);
	*table = grown;
}

void stride_table_add(struct stride_table *table, uint32_t key, const struct path *path)
{
	bool needs_tip = path->end == PATH_NEEDS_TIP;

	if (table->count >= 1U << (table->bits - 2))
		table_grow(table);

	struct stride *stride = slot_for(table->slots, 32 - table->bits, key);

	table->count += !stride->key;
	*stride = (struct stride){
		.key = key,
		.next_key = path_key(needs_tip || path->pops ? NODE_NONE : path->next, path->code),
		.tally = tally_of(path->insns, path->calls),
		.push_count = path->push_count,
		.pops = path->pops,
		.needs_tip = needs_tip,
	};
	memcpy(stride->pushes, path->pushes, path->push_count * sizeof(*path->pushes));
}

/* What the loop keeps in registers. */
struct run {
	const uint8_t *at;
	uint32_t key, placement;
	uint64_t tally;
	struct step *step;
	uint32_t depth;
};

/* What it only reads. */
struct course {
	struct stride *slots;
	uint32_t shift;
	const struct step *step_limit;
	struct return_stack *stack;
	struct builder *builder;
};

static inline const struct stride *stride_ahead(const struct run *run, const struct course *course)
{
	const struct stride *stride = slot_for(course->slots, course->shift, run->key);

	if (G_UNLIKELY(!stride->key || run->step == course->step_limit ||
		       run->depth >= RETURN_RING - PATH_MAX_PUSHES))
		return NULL;
	return stride;
}

static inline void take_stride(struct run *run, const struct course *course, const struct stride *stride)
{
	typedef uint32_t quad __attribute__((vector_size(16)));
	quad placements = { run->placement, run->placement, run->placement, run->placement };

	*run->step++ = (struct step){ run->key, run->placement };
	run->tally += stride->tally;
	memcpy(&course->stack->nodes[run->depth], (const char *)stride + offsetof(struct stride, pushes),
	       sizeof(quad));
	memcpy(&course->stack->placements[run->depth], &placements, sizeof(quad));
	run->depth += stride->push_count;
	run->key = stride->next_key;
}

static inline bool take_tnt(struct run *run, const struct course *course, uint8_t opcode)
{
	run->at++;
	run->key += (opcode >> 1) - PATH_TO_TIP;
	do {
		const struct stride *stride = stride_ahead(run, course);

		if (G_UNLIKELY(!stride || (stride->pops && run->depth <= course->stack->trusted_from)))
			return false;
		take_stride(run, course, stride);
		if (stride->pops) {
			run->depth--;
			run->key |= path_key(course->stack->nodes[run->depth], 0);
			run->placement = course->stack->placements[run->depth];
		}
	} while ((run->key & PATH_CODE_MASK) != PATH_TO_TIP);
	return true;
}

static inline bool take_tip(struct run *run, const struct course *course, uint8_t opcode, uint64_t view_tag)
{
	/* By the top three bits of the opcode. The forms without an address keep no bits and find no target.
	 */
	static const struct {
		uint64_t kept, taken;
		uint8_t size_bytes, extension_bits;
	} forms[8] = {
		[1] = { ~0ULL << 16, 0xffff, 3, 0 }, [2] = { ~0ULL << 32, 0xffffffff, 5, 0 },
		[3] = { 0, 0xffffffffffff, 7, 16 },  [4] = { ~0ULL << 48, 0xffffffffffff, 7, 0 },
		[6] = { 0, UINT64_MAX, 9, 0 },
	};
	typeof(&forms[0]) form = &forms[opcode >> 5];
	struct feed *feed = &course->builder->feed;
	uint64_t bits = load_le64(run->at + 1) & form->taken;
	uint64_t ip = (feed->last_ip & form->kept) |
		      (uint64_t)((int64_t)(bits << form->extension_bits) >> form->extension_bits);
	const struct target *target = target_slot(course->builder->targets, ip);
	const struct stride *stride;

	if (G_UNLIKELY(target->ip != ip || target->view_tag != view_tag || !form->size_bytes))
		return false;
	do {
		stride = stride_ahead(run, course);
		if (G_UNLIKELY(!stride || (stride->pops && run->depth <= course->stack->trusted_from)))
			return false;
		take_stride(run, course, stride);
	} while (G_UNLIKELY(!stride->needs_tip));
	run->depth -= stride->pops;
	run->key = path_key(target->position.node, PATH_TO_TIP);
	run->placement = target->position.placement;
	run->at += form->size_bytes;
	feed->last_ip = ip;
	return true;
}

static inline void add_tick(const struct run *run, struct flow *flow, uint64_t tsc, enum tick_kind kind)
{
	flow->ticks[flow->tick_count++] = (struct tick){ tsc, tally_insns(run->tally), kind };
}

/* Longer ones are rare, and so is one that a byte like the end of an OVF follows (erratum SKD007). */
static inline bool take_cyc(struct run *run, struct builder *builder, uint8_t opcode)
{
	unsigned int extended = opcode >> 2 & 1, more = run->at[1] & -extended;

	if (G_UNLIKELY((more & 1) || (more == 0x02 && run->at[2] == 0xf3) ||
		       !builder->feed.clock.cycle_scale))
		return false;
	run->at += 1 + extended;
	add_tick(run, builder->tape.flow, packet_clock_cyc(&builder->feed.clock, opcode >> 3 | more << 4),
		 TICK_ESTIMATE);
	return true;
}

static inline bool take_mtc(struct run *run, struct builder *builder, uint64_t recheck_tsc)
{
	struct packet_clock *clock = &builder->feed.clock;

	if (G_UNLIKELY(!clock->counting || !clock->fresh))
		return false;
	add_tick(run, builder->tape.flow, packet_clock_mtc(clock, run->at[1]), TICK_LOOSE);
	run->at += 2;
	return clock->tsc < recheck_tsc;
}

static inline bool take_packet(struct run *run, const struct course *course, const struct view *view)
{
	uint8_t opcode = *run->at;

	if (!(opcode & 1) && opcode > 2)
		return take_tnt(run, course, opcode);
	if ((opcode & 0x1f) == OPCODE_TIP)
		return take_tip(run, course, opcode, view->tag);
	if ((opcode & 3) == 3)
		return take_cyc(run, course->builder, opcode);
	if (opcode == OPCODE_MTC)
		return take_mtc(run, course->builder, view->recheck_tsc);
	run->at += opcode == 0;
	return opcode == 0;
}

uint32_t strides_run(const struct stride_table *table, struct return_stack *stack, struct builder *builder)
{
	struct flow *flow = builder->tape.flow;
	const struct view view = builder->views[builder->in_kernel];
	const struct course course = { table->slots, 32 - table->bits, flow->steps + builder->tape.step_limit,
				       stack, builder };
	const uint8_t *limit = builder->feed.segment_end - SLACK_BYTES;
	struct run run = { builder->feed.at,
			   path_key(builder->position.node, PATH_TO_TIP),
			   builder->position.placement,
			   builder->tape.tally,
			   flow->steps + flow->step_count,
			   stack->depth };

	while (run.at < limit && take_packet(&run, &course, &view))
		continue;
	builder->feed.at = run.at;
	builder->position = (struct position){ path_key_node(run.key), run.placement };
	builder->tape.tally = run.tally;
	flow->step_count = run.step - flow->steps;
	stack->depth = run.depth;
	return run.key & PATH_CODE_MASK;
}
