#include "decoder/threads/stack/outline.h"

#define NODE_CACHE_BITS 16
#define POOL_MAX_MOVES (1U << 18)

struct node_outline {
	uint64_t tag;
	struct arrival entry;
	struct departure exit;
};

struct naming {
	const struct image *image;
	uint64_t shift;
};

void outlines_init(struct outlines *outlines, const Trace *trace)
{
	*outlines = (struct outlines){
		.trace = trace,
		.table = g_aligned_alloc0(1U << OUTLINE_CACHE_BITS, sizeof(struct outline),
					  _Alignof(struct outline)),
		.nodes = g_new0(struct node_outline, 1U << NODE_CACHE_BITS),
		.pool = g_array_new(FALSE, FALSE, sizeof(struct move)),
		.placement_namings = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.namings = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
						 NULL),
	};
}

void outlines_clear(struct outlines *outlines)
{
	g_aligned_free(outlines->table);
	g_free(outlines->nodes);
	g_array_unref(outlines->pool);
	g_array_unref(outlines->placement_namings);
	g_hash_table_unref(outlines->namings);
}

uint32_t outlines_add_naming(struct outlines *outlines, uint32_t placement)
{
	const struct mapping *mapping = &outlines->trace->graph->placements[placement].mapping;
	struct naming naming = { mapping->named_image, mapping->named_bias - mapping->bias };
	g_autoptr(GBytes) key = g_bytes_new(&naming, sizeof(naming));
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(outlines->namings, key));

	if (!number) {
		number = g_hash_table_size(outlines->namings) + 1;
		g_hash_table_insert(outlines->namings, g_steal_pointer(&key), GUINT_TO_POINTER(number));
	}
	if (placement >= outlines->placement_namings->len)
		g_array_set_size(outlines->placement_namings, placement + 1);
	return g_array_index(outlines->placement_namings, uint32_t, placement) = number;
}

static const struct node_outline *node_outline(struct outlines *outlines, uint32_t placement, uint32_t number)
{
	const Trace *trace = outlines->trace;
	uint64_t tag = outline_tag(outlines_naming(outlines, placement), number);
	struct node_outline *known =
		&outlines->nodes[(number + (outline_hash(tag >> 32) >> 32)) % (1U << NODE_CACHE_BITS)];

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

static bool is_quiet(const struct departure *exit)
{
	return !exit->from_stub && (exit->kind == NODE_PLAIN || exit->kind == NODE_JUMP ||
				    exit->kind == NODE_CONDITIONAL || exit->kind == NODE_INDIRECT_JUMP);
}

static struct outline outline_of(struct outlines *outlines, struct step step)
{
	struct outline outline = { .first_move = outlines->pool->len };
	struct path path;
	struct move move;

	path_follow(outlines->trace->graph, step.key, &path);
	for (uint32_t i = 0; i < path.count; i++) {
		const struct node_outline *node = node_outline(outlines, step.placement, path.nodes[i]);

		if (i == 0) {
			outline.entry_function = node->entry.function;
			outline.entry_offset = node->entry.ip;
			outline.entry_flags = node->entry.flags;
		} else if (move_between(&outline.exit, &node->entry, outline.insns, &move)) {
			g_array_append_val(outlines->pool, move);
			outline.move_count++;
		}
		outline.exit = node->exit;
		outline.insns += outlines->trace->graph->nodes[path.nodes[i]].insns;
	}
	outline.quiet_function = is_quiet(&outline.exit) ? outline.exit.function : NULL;
	return outline;
}

void outlines_add(struct outlines *outlines, uint64_t tag, struct step step)
{
	struct outline *pair = outlines_pair(outlines, tag);

	if (outlines->pool->len > POOL_MAX_MOVES) {
		g_array_set_size(outlines->pool, 0);
		memset(outlines->table, 0, sizeof(struct outline) << OUTLINE_CACHE_BITS);
	}
	pair[1] = pair[0];
	pair[0] = outline_of(outlines, step);
	pair[0].tag = tag;
}
