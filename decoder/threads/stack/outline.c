#include "decoder/threads/stack/outline.h"

#include "decoder/flow/pages.h"

#define FIRST_SLOTS (1U << 17)
/* At these sizes the cache starts afresh, which bounds memory. */
#define MAX_SLOTS (1U << 21)
#define MAX_MARKS (1U << MARK_BITS)

struct naming {
	const struct image *image;
	uint64_t shift;
	uint64_t text;
};

static size_t views_bytes(const Trace *trace)
{
	return trace->graph->placement_room * sizeof(struct placement_view);
}

Outlines *outlines_new(const Trace *trace)
{
	Outlines *outlines = g_new(Outlines, 1);

	*outlines = (struct outlines){
		.trace = trace,
		.slots = pages_reserve(FIRST_SLOTS * sizeof(struct outline)),
		.slot_count = FIRST_SLOTS,
		.nodes = pages_reserve(NODE_SLOTS * sizeof(struct node_outline)),
		.marks = pages_reserve(MAX_MARKS * sizeof(struct mark)),
		.views = pages_reserve(views_bytes(trace)),
		.namings = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
						 g_free),
		.variants = g_hash_table_new(NULL, NULL),
	};
	return outlines;
}

void outlines_free(Outlines *outlines)
{
	if (!outlines)
		return;
	pages_release(outlines->slots, outlines->slot_count * sizeof(struct outline));
	pages_release(outlines->nodes, NODE_SLOTS * sizeof(struct node_outline));
	pages_release(outlines->marks, MAX_MARKS * sizeof(struct mark));
	pages_release(outlines->views, views_bytes(outlines->trace));
	g_hash_table_unref(outlines->namings);
	g_hash_table_unref(outlines->variants);
	g_free(outlines);
}

static uint32_t next_variant(Outlines *outlines, uint32_t text)
{
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(outlines->variants, GUINT_TO_POINTER(text))) + 1;

	g_hash_table_insert(outlines->variants, GUINT_TO_POINTER(text), GSIZE_TO_POINTER(count));
	return count < 1 << VARIANT_BITS ? count : 0;
}

static struct placement_view view_of(Outlines *outlines, uint32_t number)
{
	const struct placement *placement = &outlines->trace->graph->placements[number];
	const struct mapping *mapping = &placement->mapping;
	struct naming naming = { mapping->named_image, mapping->named_bias - mapping->bias, placement->text };
	g_autoptr(GBytes) key = g_bytes_new(&naming, sizeof(naming));
	struct placement_view *known = g_hash_table_lookup(outlines->namings, key);

	if (!known) {
		known = g_new(struct placement_view, 1);
		known->naming = (g_hash_table_size(outlines->namings) + 1) << VARIANT_BITS;
		known->variant = next_variant(outlines, placement->text);
		g_hash_table_insert(outlines->namings, g_steal_pointer(&key), known);
	}
	return (struct placement_view){ known->naming, known->variant, mapping->bias };
}

static uint32_t naming_of(Outlines *outlines, uint32_t placement)
{
	if (!outlines->views[placement].naming)
		outlines->views[placement] = view_of(outlines, placement);
	return outlines->views[placement].naming;
}

/* The nodes of a function are met one after another, and symbols_function() is slow. */
static const struct function *function_at(Outlines *outlines, const struct mapping *mapping, uint32_t naming,
					  uint64_t ip)
{
	struct recent_function *recent = &outlines->recent[(ip >> 8) % RECENT_FUNCTIONS];

	if (recent->naming != naming || !function_covers(recent->function, mapping, ip))
		*recent = (struct recent_function){ naming,
						    symbols_function(outlines->trace->symbols, mapping, ip) };
	return recent->function;
}

const struct node_outline *outlines_fetch_node(Outlines *outlines, struct position position)
{
	const Trace *trace = outlines->trace;
	uint32_t naming = naming_of(outlines, position.placement);
	uint64_t tag = (uint64_t)naming << 32 | position.node;
	struct node_outline *known = node_slot(outlines, position.node);

	if (known->tag == tag)
		return known;

	const struct mapping *mapping = &trace->graph->placements[position.placement].mapping;
	const struct node *node = graph_node(trace->graph, position.node);
	uint64_t ip = mapping->bias + node->offset, last_ip = ip + node_bytes(node, node->insns - 1);
	struct arrival entry = arrival_at(function_at(outlines, mapping, naming, ip), mapping, ip);
	struct departure exit =
		departure_of(function_at(outlines, mapping, naming, last_ip), mapping, node, last_ip);

	*known = (struct node_outline){ .tag = tag,
					.entry_function = entry.function,
					.exit_function = exit.function,
					.offset = node->offset,
					.size_bytes = exit.end_ip - ip,
					.last_length = exit.length,
					.entry_flags = entry.flags,
					.exit_flags = exit.flags,
					.exit_kind = exit.kind,
					.from_stub = exit.from_stub };
	return known;
}

/* The end of a node that `insns` instructions of the path lead up to. */
static struct move open_move(const struct node_outline *node, uint32_t insns)
{
	struct departure from = { node->exit_function, (uint64_t)node->offset + node->size_bytes,
				  node->exit_kind,     node->last_length,
				  node->exit_flags,    node->from_stub };

	return move_open(&from, insns);
}

static struct outline outline_of(Outlines *outlines, struct step step, uint64_t tag)
{
	Graph *graph = outlines->trace->graph;
	struct mark *marks = outlines->marks + outlines->mark_count;
	struct outline outline = { .tag = tag };
	struct path path;

	path_follow(graph, step.key, &path);

	uint32_t sequel = (tag >> 32) % (1 << VARIANT_BITS) ? tag >> (32 + VARIANT_BITS) : NODE_NONE;
	const struct node_outline *known =
		outlines_fetch_node(outlines, (struct position){ path.nodes[0], step.placement });

	for (uint32_t i = 0; i < path.count; i++) {
		struct position next = { i + 1 < path.count ? path.nodes[i + 1] : sequel, step.placement };
		struct move move = open_move(known, outline.insns += graph->nodes[path.nodes[i]].insns);

		if (next.node == NODE_NONE) {
			move.bits |= MARK_OPEN;
		} else {
			known = outlines_fetch_node(outlines, next);

			struct arrival to = node_arrival(known, 0);

			move_complete(&move, &to);
		}
		marks[outline.mark_count] = mark_of(&move);
		outline.mark_count += move.kind != MOVE_NONE;
	}
	outline.first_mark = outline.mark_count ? outlines->mark_count : 0;
	outlines->mark_count += outline.mark_count;
	return outline;
}

/* The tag's slot, or the empty one where it belongs. */
static struct outline *slot_for(const Outlines *outlines, uint64_t tag)
{
	for (size_t index = outline_row(outlines, tag) - outlines->slots;; index++) {
		struct outline *slot = &outlines->slots[index & (outlines->slot_count - 1)];

		if (slot->tag == tag || !slot->tag)
			return slot;
	}
}

void outlines_reserve(Outlines *outlines, size_t count)
{
	struct outline *old = outlines->slots;
	size_t size = outlines->slot_count;
	bool has_marks = outlines->mark_count + count * PATH_MAX_NODES <= MAX_MARKS;
	bool afresh = size == MAX_SLOTS || !has_marks;

	if (has_marks && outlines->count + count <= size / 4 * 3)
		return;
	outlines->slot_count = afresh ? size : 2 * size;
	outlines->slots = pages_reserve(outlines->slot_count * sizeof(*old));
	for (size_t i = 0; !afresh && i < size; i++)
		if (old[i].tag)
			*slot_for(outlines, old[i].tag) = old[i];
	if (afresh)
		outlines->count = outlines->mark_count = 0;
	pages_release(old, size * sizeof(*old));
}

/* As in the walker's table, the outline that makes way only moves further along its run of full slots. */
const struct outline *outlines_fetch(Outlines *outlines, struct step step, struct step next)
{
	naming_of(outlines, step.placement);

	uint64_t tag = step_tag(outlines, step, next);
	struct outline *row = outline_row(outlines, tag), *slot = slot_for(outlines, tag);
	struct outline outline = slot->tag ? *slot : outline_of(outlines, step, tag);
	struct outline *home =
		slot >= row && slot < row + OUTLINE_WAYS ? slot : row + outlines->next_way++ % OUTLINE_WAYS;

	outlines->count += !slot->tag;
	*slot = *home;
	*home = outline;
	return home;
}
