#include "decoder/flow/walker.h"

#include "decoder/flow/leg.h"

#define STEPS_PER_BYTE 8
/* Room for some 100,000 instructions without a packet. Only wrong code, or an endless loop, needs more. */
#define SPARE_STEPS 4096
#define SHORT_TNT_BITS 6
#define CROSSED 0

struct walk {
	struct builder *builder;
	Graph *graph;
	struct stride_table *strides;
	struct sketch *sketch; /* may be NULL */
	struct return_stack stack;
	uint32_t view_changes;
	struct feed scout; /* past the deferred TIPs that have been used */
	unsigned int deferred_tips;
	bool failed;
};

/* Like a gap, this ends the work on a packet. */
static bool fail(struct walk *walk)
{
	walk->failed = true;
	return false;
}

static uint64_t current_ip(const struct walk *walk)
{
	return walk->builder->position.node == NODE_NONE ? walk->builder->ip
							 : graph_ip(walk->graph, walk->builder->position);
}

static void distrust_stack_if_stale(struct walk *walk)
{
	if (walk->view_changes != walk->builder->view_changes)
		walk->stack.trusted_from = walk->stack.depth;
	walk->view_changes = walk->builder->view_changes;
}

static bool jump(struct walk *walk, uint64_t ip)
{
	builder_jump(walk->builder, ip);
	distrust_stack_if_stale(walk);
	return walk->builder->feed.mode == MODE_EXEC_64 || fail(walk);
}

/* The node that is about to run, or NULL if the walk has ended. */
static const struct node *enter_node(struct walk *walk)
{
	struct builder *builder = walk->builder;

	if (graph_node(walk->graph, builder->position.node)->kind == NODE_OUTSIDE &&
	    !jump(walk, current_ip(walk)))
		return NULL;
	if (builder->position.node == NODE_NONE) {
		builder_miss_code(builder);
		return NULL;
	}

	const struct node *node = graph_node(walk->graph, builder->position.node);

	if (!node->insns) {
		fail(walk);
		return NULL;
	}
	if (node->switches_stack)
		builder_switch_stack(builder);
	return node;
}

static bool add_step(struct walk *walk, uint32_t key, uint64_t tally)
{
	return tape_step(&walk->builder->tape, (struct step){ key, walk->builder->position.placement },
			 tally) ||
	       fail(walk);
}

static void push_call(struct walk *walk, const struct path *path)
{
	struct return_stack *stack = &walk->stack;
	uint32_t forgotten = RETURN_STACK_SIZE - RETURN_STACK_KEPT;

	if (path->pushed == NODE_NONE)
		return;
	if (stack->depth == RETURN_STACK_SIZE) {
		memmove(stack->places + 1, stack->places + 1 + forgotten,
			RETURN_STACK_KEPT * sizeof(*stack->places));
		stack->depth = RETURN_STACK_KEPT;
		stack->trusted_from -= MIN(stack->trusted_from, forgotten);
	}
	stack->places[++stack->depth] =
		place_of((struct position){ path->pushed, walk->builder->position.placement }, 0);
}

/* SDM, "Indirect Transfer Compression for Returns": every return pops, compressed or not. */
static void drop_call(struct walk *walk)
{
	walk->stack.depth -= walk->stack.depth > 0;
	walk->stack.trusted_from = MIN(walk->stack.trusted_from, walk->stack.depth);
}

static bool return_to_caller(struct walk *walk)
{
	struct return_stack *stack = &walk->stack;

	if (stack->depth == 0)
		return builder_miss_call(walk->builder) ? false : fail(walk);

	bool trusted = stack->depth > stack->trusted_from;

	walk->builder->position = place_position(stack->places[stack->depth]);
	drop_call(walk);
	return trusted || jump(walk, graph_ip(walk->graph, walk->builder->position));
}

/* Takes one path from the current node, and teaches it to the inner loop. */
static bool take_path(struct walk *walk, uint32_t code, struct path *path)
{
	const struct node *node = enter_node(walk);
	uint32_t key = path_key(walk->builder->position.node, code);

	if (!node)
		return false;
	path_follow(walk->graph, key, path);
	if (path->end == PATH_CONTRADICTED || !add_step(walk, key, tally_of(path->insns, path->calls)))
		return fail(walk);
	if (!node->switches_stack && path_is_stride(path, code))
		stride_table_add(walk->strides, key, path);
	push_call(walk, path);
	if (path->end == PATH_POPS)
		return return_to_caller(walk);
	if (path->pops)
		drop_call(walk);
	if (path->end != PATH_NEEDS_TIP)
		walk->builder->position.node = path->next;
	return true;
}

/* The TIP of a branch in the midst of a TNT comes after that TNT. */
static bool take_deferred_tip(struct walk *walk)
{
	if (walk->deferred_tips++ == 0)
		walk->scout = feed_scout(&walk->builder->feed);

	struct flow_packet next = feed_next(&walk->scout);

	if (next.packet.type != PACKET_TIP || !next.has_ip || walk->scout.mode != MODE_EXEC_64)
		return fail(walk);
	return jump(walk, next.ip);
}

static bool take_bits(struct walk *walk, uint32_t code)
{
	for (struct path path; code > PATH_TO_TIP; code = path.code)
		if (!take_path(walk, code, &path) || (path.end == PATH_NEEDS_TIP && !take_deferred_tip(walk)))
			return false;
	return true;
}

static void take_tnt(struct walk *walk, uint64_t bits)
{
	for (int left = 63 - __builtin_clzll(bits); left > 0;) {
		int count = MIN(left, SHORT_TNT_BITS);

		left -= count;
		if (!take_bits(walk, 1U << count | (bits >> left & ((1U << count) - 1))))
			break;
	}
	for (; walk->deferred_tips; walk->deferred_tips--)
		feed_next(&walk->builder->feed);
}

static bool take_tip(struct walk *walk, const struct flow_packet *tip)
{
	struct path path;

	do
		if (!take_path(walk, PATH_TO_TIP, &path))
			return false;
	while (path.end != PATH_NEEDS_TIP);
	return tip->has_ip ? jump(walk, tip->ip) : fail(walk);
}

/* How many of the node's instructions lie before `offset`; all of them if none starts there. */
static unsigned int insns_before(const struct node *node, uint64_t offset)
{
	for (unsigned int i = 0; i < node->insns; offset -= node->lengths[i++])
		if (offset == 0)
			return i;
	return node->insns;
}

static bool take_whole_node(struct walk *walk, const struct node *node)
{
	struct path path;
	uint32_t key = path_key(walk->builder->position.node, PATH_ONE_NODE);

	if (!add_step(walk, key, tally_of(node->insns, node_is_call(node))))
		return false;
	if (node->kind < NODE_CONDITIONAL) {
		path_follow(walk->graph, key, &path);
		push_call(walk, &path);
		walk->builder->position.node = path.next;
	}
	return true;
}

/* Runs up to an address that a packet names. No branch on the way may need trace. */
static bool run_to(struct walk *walk, uint64_t ip)
{
	while (current_ip(walk) != ip) {
		const struct node *node = enter_node(walk);

		if (!node)
			return false;

		struct node part = { .offset = node->offset,
				     .text = node->text,
				     .kind = NODE_PLAIN,
				     .insns = insns_before(node, ip - current_ip(walk)) };

		if (part.insns < node->insns) {
			memcpy(part.lengths, node->lengths, part.insns);
			return add_step(walk, path_key(graph_literal(walk->graph, &part), PATH_ONE_NODE),
					part.insns);
		}
		if (node->kind >= NODE_CONDITIONAL || !take_whole_node(walk, node))
			return fail(walk);
	}
	return true;
}

/* Erratum SKD022: a VM entry that stops the trace may look like an interrupt just before it. */
static bool may_be_vm_entry(struct walk *walk, uint64_t ip)
{
	const struct node *node = graph_node(walk->graph, walk->builder->position.node);

	return walk->builder->feed.habits->errata.skd022 && node->kind == NODE_FAR_JUMP &&
	       ip == current_ip(walk) + node_bytes(node, node->insns - 1);
}

static bool take_interrupt(struct walk *walk, const struct flow_packet *fup)
{
	if (!fup->has_ip)
		return fail(walk);
	if (!run_to(walk, fup->ip))
		return false;

	struct flow_packet next = feed_next(&walk->builder->feed);

	if (next.packet.type == PACKET_PGD && !may_be_vm_entry(walk, fup->ip)) {
		builder_pause(walk->builder, EVENT_INTERRUPT, fup->ip);
		return true;
	}
	if (next.packet.type != PACKET_TIP || !next.has_ip)
		return fail(walk);
	builder_event(walk->builder, EVENT_INTERRUPT, fup->ip, 0);
	return jump(walk, next.ip);
}

/* Tracing stops at the next far transfer; or, at an address filter, at the branch to the packet's address. */
static bool take_stop(struct walk *walk, const struct flow_packet *pgd)
{
	const struct node *node;

	do {
		node = enter_node(walk);
		if (!node || !take_whole_node(walk, node))
			return false;
	} while (node->kind < NODE_CONDITIONAL &&
		 !(pgd->has_ip && node->kind != NODE_PLAIN && current_ip(walk) == pgd->ip));
	if (!pgd->has_ip && node->kind < NODE_FAR_CALL)
		return fail(walk);
	/* A call out of the traced range comes back by a PGE, which pops nothing. */
	if (node->kind == NODE_RETURN || node->kind == NODE_CALL)
		drop_call(walk);
	builder_pause(walk->builder, EVENT_PAUSE, pgd->ip);
	return true;
}

/* Returns false if the packet was not used up: the walk failed, or a gap began before it. */
static bool take_packet(struct walk *walk, const struct flow_packet *next)
{
	switch (next->packet.type) {
	case PACKET_TNT:
		take_tnt(walk, next->packet.payload);
		return true;
	case PACKET_TIP:
		return take_tip(walk, next);
	case PACKET_FUP:
		return take_interrupt(walk, next);
	case PACKET_PGD:
		return take_stop(walk, next);
	default:
		return fail(walk);
	}
}

static void follow_view(struct walk *walk)
{
	if (walk->builder->position.node != NODE_NONE)
		builder_update_view(walk->builder);
	distrust_stack_if_stale(walk);
}

/* Returns the TNT bits that were read and not used; or PATH_TO_TIP; or CROSSED, after a TIP to follow. */
static uint32_t take_common_packets(struct walk *walk)
{
	if (walk->builder->position.node == NODE_NONE)
		return PATH_TO_TIP;

	const struct leg *leg = walk->sketch ? leg_take(walk->sketch, &walk->stack, walk->builder) : NULL;

	if (!leg)
		return strides_run(walk->strides, &walk->stack, walk->builder);
	return leg->crosses ? CROSSED : MAX(path_key_code(leg->end.place), PATH_TO_TIP);
}

/* These return false at the end of the segment. */
static bool walk_running(struct walk *walk, const struct segment *segment)
{
	struct builder *builder = walk->builder;

	if (builder->feed.mode != MODE_EXEC_64)
		return fail(walk);
	follow_view(walk);

	uint32_t code = take_common_packets(walk);

	if (code == CROSSED) {
		jump(walk, builder->feed.last_ip);
		return true;
	}
	if (code != PATH_TO_TIP) {
		take_tnt(walk, code);
		return true;
	}

	struct flow_packet next = feed_next(&builder->feed);

	follow_view(walk);
	if (next.packet.type == PACKET_CUT) {
		if (segment->has_next_ip)
			run_to(walk, segment->next_ip);
		return false;
	}
	if (!take_packet(walk, &next))
		feed_unread(&builder->feed);
	return true;
}

static bool walk_paused(struct walk *walk)
{
	struct flow_packet next = feed_next(&walk->builder->feed);

	if (next.packet.type == PACKET_CUT)
		return false;
	if (next.packet.type != PACKET_PGE || !next.has_ip)
		return fail(walk);
	builder_resume(walk->builder, next.ip);
	return true;
}

static bool walk_gap(struct walk *walk)
{
	walk->stack.depth = walk->stack.trusted_from = 0;
	return builder_skip(walk->builder);
}

bool walker_run(struct stride_table *strides, struct sketch *sketch, struct builder *builder,
		const struct segment *segment)
{
	struct walk walk = {
		.builder = builder, .graph = builder->trace->graph, .strides = strides, .sketch = sketch
	};
	size_t size = segment->end - builder->feed.at;

	tape_reserve(&builder->tape, STEPS_PER_BYTE * size + SPARE_STEPS, size + 1);
	builder_begin_segment(builder, segment);
	for (bool more = true; more && !walk.failed;) {
		if (builder->tape.running)
			more = walk_running(&walk, segment);
		else
			more = builder_state(builder) == SPAN_PAUSED ? walk_paused(&walk) : walk_gap(&walk);
	}
	return !walk.failed;
}
