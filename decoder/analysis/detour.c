#include "decoder/analysis/detour.h"

/* With more turns than this, the usual path is not known and no detour is claimed. */
#define MAX_TURNS (1U << 21)
#define RECENT_TURNS 4096

/* Sites and turns are kept as 64-bit hashes of offsets in files, which are the same in every process. */
struct Turns {
	GHashTable *sites; /* to the offset of the first target seen, plus 1; 0 if it is in another file */
	GHashTable *known;
	uint64_t recent[RECENT_TURNS]; /* known ones; loops rarely need the table */
};

Turns *turns_new(void)
{
	Turns *turns = g_new0(Turns, 1);

	turns->sites = g_hash_table_new(NULL, NULL);
	turns->known = g_hash_table_new(NULL, NULL);
	return turns;
}

void turns_free(Turns *turns)
{
	if (!turns)
		return;
	g_hash_table_unref(turns->sites);
	g_hash_table_unref(turns->known);
	g_free(turns);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static bool is_known(Turns *turns, uint64_t turn)
{
	uint64_t *recent = &turns->recent[turn % RECENT_TURNS];

	if (*recent != turn && g_hash_table_contains(turns->known, GSIZE_TO_POINTER(turn)))
		*recent = turn;
	return *recent == turn;
}

static void learn(struct route *route, uint64_t turn, const struct node *target)
{
	Turns *turns = route->turns;
	void *site = GSIZE_TO_POINTER(route->site);

	g_hash_table_add(turns->known, GSIZE_TO_POINTER(turn));
	if (!g_hash_table_contains(turns->sites, site))
		g_hash_table_insert(turns->sites, site,
				    GSIZE_TO_POINTER(target->text == route->text ? target->offset + 1 : 0));
}

static uint64_t present_tsc(const struct route *route, const struct stack *stack)
{
	struct pace pace = pace_over(stack->flow, stack->span);

	return pace_tsc(&pace, route->insn);
}

static void leave_usual(struct route *route, const struct stack *stack, uint64_t target_ip)
{
	void *usual;

	if (!g_hash_table_lookup_extended(route->turns->sites, GSIZE_TO_POINTER(route->site), NULL, &usual))
		return;
	route->present = route->branch;
	route->present.found = true;
	route->present.tsc = present_tsc(route, stack);
	route->present.target_ip = target_ip;
	route->present.usual_ip = usual ? route->bias + GPOINTER_TO_SIZE(usual) - 1 : 0;
}

static void end_detour(struct route *route, uint64_t tsc)
{
	struct detour *present = &route->present, *longest = &route->longest;

	present->back_tsc = tsc;
	if (!route->first.found)
		route->first = *present;
	if (!longest->found || tsc - present->tsc > longest->back_tsc - longest->tsc)
		*longest = *present;
	present->found = false;
}

static void take_turn(struct route *route, const struct stack *stack, struct position target)
{
	const struct node *node = &route->graph->nodes[target.node];
	uint64_t turn = mix(route->site, node->offset);

	if (is_known(route->turns, turn)) {
		if (route->present.found)
			end_detour(route, present_tsc(route, stack));
	} else if (!route->present.found && g_hash_table_size(route->turns->known) < MAX_TURNS) {
		if (route->learning)
			learn(route, turn, node);
		else
			leave_usual(route, stack, graph_ip(route->graph, target));
	}
}

static void visit(struct route *route, const struct stack *stack, struct position position, uint32_t context)
{
	const struct node *node = &route->graph->nodes[position.node];
	uint64_t bias = route->graph->placements[position.placement].mapping.bias;

	if (ip_is_kernel(bias + node->offset) != route->kernel)
		return;
	if (route->pending)
		take_turn(route, stack, position);
	route->pending = node->kind >= NODE_CONDITIONAL && node->kind <= NODE_INDIRECT_CALL;
	if (!route->pending)
		return;

	uint64_t offset = node->offset + node_bytes(node, node->insns - 1);

	route->site = mix(mix(0, context), offset);
	route->bias = bias;
	route->text = node->text;
	route->branch.callee = NULL;
	route->branch.branch_ip = bias + offset;
	route->branch.id = id_of_insn(stack->flow, route->insn + node->insns - 1);
}

void route_enter(struct route *route, const struct span *span)
{
	route->step = span->first_step;
	route->insn = span->first_insn;
	route->index_in_path = route->path.count = 0;
}

static void advance(struct route *route, const struct stack *stack, bool counts, uint32_t context)
{
	while (stack->span && route->insn < stack->insn) {
		if (route->index_in_path == route->path.count) {
			path_follow(route->graph, stack->flow->steps[route->step++].key, &route->path);
			route->index_in_path = 0;
		}

		struct position position = { route->path.nodes[route->index_in_path++],
					     stack->flow->steps[route->step - 1].placement };

		if (counts)
			visit(route, stack, position, context);
		route->insn += route->graph->nodes[position.node].insns;
	}
}

void route_follow(struct route *route, const struct stack *stack, uint32_t context)
{
	advance(route, stack, true, context);
}

void route_skip(struct route *route, const struct stack *stack)
{
	advance(route, stack, false, 0);
}

/* A call through a pointer opens its frame before its target is visited. */
void route_call(struct route *route, const struct frame *frame)
{
	struct detour *detour = route->present.found ? &route->present : &route->branch;

	if (!detour->callee && frame->kernel == route->kernel)
		detour->callee = frame->function;
}

void route_end(struct route *route, uint64_t tsc)
{
	if (route->present.found)
		end_detour(route, tsc);
	route->pending = false;
}
