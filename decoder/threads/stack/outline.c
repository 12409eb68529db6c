#include "decoder/threads/stack/outline.h"

#include "decoder/flow/pages.h"

#define FIRST_SLOTS (1U << 15)
/* At these sizes the cache starts afresh, which bounds memory. */
#define MAX_SLOTS (1U << 19)
#define POOL_MOVES (1U << 19)
#define NODE_SLOTS (1U << 17)

struct node_outline {
	uint64_t tag;
	struct arrival entry;
	struct departure exit;
};

struct naming {
	const struct image *image;
	uint64_t shift;
};

static size_t table_bytes(size_t slots)
{
	return (slots + 1) * sizeof(struct outline);
}

static size_t views_bytes(const Trace *trace)
{
	return trace->graph->placement_room * sizeof(struct placement_view);
}

Outlines *outlines_new(const Trace *trace)
{
	Outlines *outlines = g_new(Outlines, 1);

	*outlines = (struct outlines){
		.trace = trace,
		.slots = pages_reserve(table_bytes(FIRST_SLOTS)),
		.mask = FIRST_SLOTS - 1,
		.nodes = g_new0(struct node_outline, NODE_SLOTS),
		.pool = g_new0(struct move, POOL_MOVES),
		.views = pages_reserve(views_bytes(trace)),
		.namings = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
						 NULL),
	};
	return outlines;
}

void outlines_free(Outlines *outlines)
{
	if (!outlines)
		return;
	pages_release(outlines->slots, table_bytes(outlines->mask + 1));
	g_free(outlines->nodes);
	g_free(outlines->pool);
	pages_release(outlines->views, views_bytes(outlines->trace));
	g_hash_table_unref(outlines->namings);
	g_free(outlines);
}

static struct placement_view view_of(struct outlines *outlines, uint32_t placement)
{
	const struct mapping *mapping = &outlines->trace->graph->placements[placement].mapping;
	struct naming naming = { mapping->named_image, mapping->named_bias - mapping->bias };
	g_autoptr(GBytes) key = g_bytes_new(&naming, sizeof(naming));
	uint64_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(outlines->namings, key));

	if (!number) {
		number = g_hash_table_size(outlines->namings) + 1;
		g_hash_table_insert(outlines->namings, g_steal_pointer(&key), GSIZE_TO_POINTER(number));
	}
	return (struct placement_view){ number << 32, mapping->bias };
}

static const struct node_outline *node_outline(struct outlines *outlines, uint32_t placement, uint32_t number)
{
	const Trace *trace = outlines->trace;
	uint64_t tag = outlines->views[placement].naming | number;
	struct node_outline *known = &outlines->nodes[number % NODE_SLOTS];

	if (known->tag == tag)
		return known;

	const struct mapping *mapping = &trace->graph->placements[placement].mapping;
	const struct node *node = graph_node(trace->graph, number);

	*known =
		(struct node_outline){ tag, arrival_at(trace->symbols, mapping, mapping->bias + node->offset),
				       departure_of(trace->symbols, mapping, node) };
	known->entry.ip -= mapping->bias;
	known->exit.end_ip -= mapping->bias;
	return known;
}

static void set_exit(struct outline *outline, const struct departure *exit)
{
	bool calls = exit->kind == NODE_CALL || exit->kind == NODE_INDIRECT_CALL,
	     returns = exit->kind == NODE_RETURN;

	outline->exit_function = exit->function;
	outline->offsets[1] = exit->end_ip;
	outline->exit_bits = (struct move){ .length = exit->length,
					    .kind = calls     ? MOVE_CALL
						    : returns ? MOVE_RETURN
							      : MOVE_NONE,
					    .flags = exit->flags }
				     .bits;
	outline->exit_kind = exit->kind;
	outline->exits_stub = exit->from_stub;
	outline->exits_by_call = calls;
	outline->exits_plainly = calls || returns;
	outline->exits_loudly = calls || returns || exit->from_stub || exit->kind >= NODE_FAR_CALL;
}

static struct outline outline_of(struct outlines *outlines, struct step step, uint64_t tag)
{
	struct move *moves = outlines->pool + outlines->pool_count;
	struct outline outline = { .tag = tag };
	struct departure exit = { 0 };
	struct path path;

	path_follow(outlines->trace->graph, step.key, &path);
	for (uint32_t i = 0; i < path.count; i++) {
		const struct node_outline *node = node_outline(outlines, step.placement, path.nodes[i]);

		if (i == 0) {
			outline.entry_function = node->entry.function;
			outline.offsets[0] = node->entry.ip;
			outline.entry_flags = node->entry.flags;
		} else {
			outline.move_count +=
				move_between(&exit, &node->entry, outline.insns, &moves[outline.move_count]);
		}
		exit = node->exit;
		outline.insns += outlines->trace->graph->nodes[path.nodes[i]].insns;
	}
	set_exit(&outline, &exit);
	outline.has_moves = outline.move_count;
	outline.first_move = outline.has_moves ? outlines->pool_count : 0;
	outlines->pool_count += outline.move_count;
	return outline;
}

/* The tag's slot, or the empty one where it belongs. */
static struct outline *slot_for(const struct outlines *outlines, uint64_t tag)
{
	for (uint64_t index = outline_hash(tag);; index++) {
		struct outline *slot = &outlines->slots[index & outlines->mask];

		if (slot->tag == tag || !slot->tag)
			return slot;
	}
}

static void make_room(struct outlines *outlines)
{
	struct outline *old = outlines->slots;
	size_t size = outlines->mask + 1;
	bool afresh = size == MAX_SLOTS || outlines->pool_count > POOL_MOVES - PATH_MAX_NODES - BLIND_MOVES;

	outlines->mask = (afresh ? size : 2 * size) - 1;
	outlines->slots = pages_reserve(table_bytes(outlines->mask + 1));
	for (size_t i = 0; !afresh && i < size; i++)
		if (old[i].tag)
			*slot_for(outlines, old[i].tag) = old[i];
	if (afresh)
		outlines->count = outlines->pool_count = 0;
	pages_release(old, table_bytes(size));
}

/* As in the walker's table, the outline that makes way only moves further along its run of full slots. */
const struct outline *outlines_fetch(struct outlines *outlines, struct step step)
{
	if (!outlines->views[step.placement].naming)
		outlines->views[step.placement] = view_of(outlines, step.placement);
	if (outlines->count > outlines->mask / 2 ||
	    outlines->pool_count > POOL_MOVES - PATH_MAX_NODES - BLIND_MOVES)
		make_room(outlines);

	uint64_t tag = step_tag(outlines, step);
	struct outline *home = &outlines->slots[outline_hash(tag) & outlines->mask],
		       *slot = slot_for(outlines, tag);
	struct outline outline = slot->tag ? *slot : outline_of(outlines, step, tag);

	outlines->count += !slot->tag;
	*slot = *home;
	*home = outline;
	return home;
}
