#include "decoder/flow/graph.h"

#include <pthread.h>
#include <xxhash.h>

#include "decoder/flow/pages.h"
#include "decoder/flow/stems.h"

#define MAX_NODES (1U << NODE_BITS)

#define NO_OFFSET INT64_MIN

/* The part of a content that a mapping shows. Edges never leave it. */
struct text {
	Content *content;
	int64_t start, end;
	int64_t stack_switch_offset;
	/* The above are its key. */
	uint32_t number;
	GHashTable *nodes; /* by offset */
};
#define TEXT_KEY_BYTES offsetof(struct text, number)

struct graph_index {
	uint64_t stack_switch_ip;
	pthread_mutex_t lock; /* it spins first: workers take it often, and briefly */
	uint32_t node_count, placement_count;
	uint32_t node_room;
	struct text *texts; /* at most one for each placement */
	Stems *stems;
	GHashTable *text_set, *placement_set, *literal_set;
};

typedef pthread_mutex_t Locker;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Locker, pthread_mutex_unlock)

static Locker *graph_lock(Graph *graph)
{
	pthread_mutex_lock(&graph->index->lock);
	return &graph->index->lock;
}

/* The keys have no padding, or are built on zeros. */
#define DEFINE_KEY(name, size)                                     \
	static unsigned int name##_hash(const void *key)           \
	{                                                          \
		return XXH3_64bits(key, size);                     \
	}                                                          \
	static gboolean name##_equal(const void *a, const void *b) \
	{                                                          \
		return memcmp(a, b, size) == 0;                    \
	}

DEFINE_KEY(text, TEXT_KEY_BYTES)
DEFINE_KEY(placement, sizeof(struct mapping))
DEFINE_KEY(literal, offsetof(struct node, lengths) + NODE_MAX_INSNS)

static void text_clear(void *text)
{
	g_hash_table_unref(((struct text *)text)->nodes);
}

/* The arrays are reserved whole, so that entries never move while other threads read them. */
Graph *graph_new(uint64_t stack_switch_ip)
{
	Graph *graph = g_new(Graph, 1);
	uint32_t node_room = pages_afford(MAX_NODES, sizeof(struct node), 4);

	graph->nodes = pages_reserve(node_room * sizeof(struct node));
	graph->nodes[NODE_NONE].kind = graph->nodes[NODE_NOWHERE].kind = NODE_INVALID;
	graph->placement_room = pages_afford(MAX_PLACEMENTS, sizeof(struct placement), 32);
	graph->placements = pages_reserve(graph->placement_room * sizeof(struct placement));
	graph->index = g_new(struct graph_index, 1);
	*graph->index = (struct graph_index){
		.stack_switch_ip = stack_switch_ip,
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.node_count = NODE_NOWHERE + 1,
		.placement_count = 1,
		.node_room = node_room,
		.texts = g_new(struct text, graph->placement_room),
		.stems = stems_new(),
		.text_set = g_hash_table_new_full(text_hash, text_equal, text_clear, NULL),
		.placement_set = g_hash_table_new(placement_hash, placement_equal),
		.literal_set = g_hash_table_new(literal_hash, literal_equal),
	};
	return graph;
}

void graph_free(Graph *graph)
{
	if (!graph)
		return;
	g_hash_table_unref(graph->index->literal_set);
	g_hash_table_unref(graph->index->placement_set);
	g_hash_table_unref(graph->index->text_set);
	g_free(graph->index->texts);
	stems_free(graph->index->stems);
	pthread_mutex_destroy(&graph->index->lock);
	pages_release(graph->placements, graph->placement_room * sizeof(struct placement));
	pages_release(graph->nodes, graph->index->node_room * sizeof(struct node));
	g_free(graph->index);
	g_free(graph);
}

/* A limit on memory may end the program, but must not change its result. */
static bool is_full(uint32_t count, uint32_t room, uint32_t most)
{
	if (count == room && room < most)
		g_error("out of memory: the trace ran more code than fits under `ulimit -v`");
	return count == most;
}

static bool nodes_are_full(const struct graph_index *index)
{
	return is_full(index->node_count, index->node_room, MAX_NODES);
}

static uint32_t text_number(struct graph_index *index, const struct mapping *mapping)
{
	bool switches = index->stack_switch_ip && index->stack_switch_ip >= mapping->start &&
			index->stack_switch_ip < mapping->end;
	uint64_t start = MIN(mapping->start - mapping->bias, CONTENT_MAX_BYTES);
	struct text wanted = {
		.content = mapping->image->content,
		.start = (int64_t)start,
		.end = (int64_t)(start + MIN(mapping->end - mapping->start, CONTENT_MAX_BYTES)),
		.stack_switch_offset =
			switches ? (int64_t)(index->stack_switch_ip - mapping->bias) : NO_OFFSET,
		.number = g_hash_table_size(index->text_set),
	};
	struct text *text = g_hash_table_lookup(index->text_set, &wanted);

	if (!text) {
		text = memcpy(&index->texts[wanted.number], &wanted, sizeof(wanted));
		text->nodes = g_hash_table_new(NULL, NULL);
		g_hash_table_add(index->text_set, text);
	}
	return text->number;
}

static const struct placement *placement_of(Graph *graph, const struct mapping *mapping)
{
	struct graph_index *index = graph->index;
	struct placement *placement = g_hash_table_lookup(index->placement_set, mapping);

	if (placement || is_full(index->placement_count, graph->placement_room, MAX_PLACEMENTS))
		return placement;
	placement = &graph->placements[index->placement_count++];
	*placement = (struct placement){ *mapping, text_number(index, mapping) };
	g_hash_table_add(index->placement_set, placement);
	return placement;
}

static uint32_t node_at(Graph *graph, const struct text *text, int64_t offset)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(text->nodes, GSIZE_TO_POINTER(offset)));

	if (number != NODE_NONE || nodes_are_full(graph->index))
		return number;
	number = graph->index->node_count++;

	struct node *node = &graph->nodes[number];

	node->offset = offset;
	node->text = text->number;
	node->switches_stack = offset == text->stack_switch_offset;
	atomic_init(&node->kind, offset >= text->start && offset < text->end ? NODE_UNDECODED : NODE_OUTSIDE);
	g_hash_table_insert(text->nodes, GSIZE_TO_POINTER(offset), GUINT_TO_POINTER(number));
	return number;
}

struct position graph_position(Graph *graph, const struct mapping *mapping, uint64_t ip)
{
	g_autoptr(Locker) locker = graph_lock(graph);
	const struct placement *placement = placement_of(graph, mapping);

	if (!placement)
		return (struct position){ NODE_NONE, 0 };
	return (struct position){ node_at(graph, &graph->index->texts[placement->text],
					  (int64_t)(ip - mapping->bias)),
				  placement - graph->placements };
}

/* Decodes up to a branch, the end of the mapping or the size of a node. Returns the last one's kind. */
static enum node_kind run_decode(Stems *stems, const struct text *text, struct node *run,
				 int32_t *displacement)
{
	struct bytes bytes =
		content_read(text->content, run->offset, (uint64_t)NODE_MAX_INSNS * INSN_MAX_BYTES);
	struct instruction last = { .kind = NODE_INVALID };
	size_t size = 0;

	do {
		struct instruction next =
			stems_decode(stems, (struct bytes){ bytes.data + size, bytes.size - size });

		if (next.kind == NODE_INVALID)
			break;
		last = next;
		size += run->lengths[run->insns++] = last.length;
	} while (last.kind == NODE_PLAIN && run->insns < NODE_MAX_INSNS &&
		 run->offset + (int64_t)size < text->end);
	*displacement = instruction_displacement(last, bytes.data + size);
	return last.kind;
}

const struct node *graph_decode(Graph *graph, struct node *node)
{
	const struct text *text = &graph->index->texts[node->text];
	struct node run = { .offset = node->offset };
	int32_t displacement;
	enum node_kind kind = run_decode(graph->index->stems, text, &run, &displacement);
	int64_t end = run.offset + node_bytes(&run, run.insns);
	g_autoptr(Locker) locker = graph_lock(graph);

	if (node->kind != NODE_UNDECODED)
		return node;
	node->insns = run.insns;
	memcpy(node->lengths, run.lengths, sizeof(run.lengths));
	if (kind == NODE_PLAIN || kind == NODE_CALL || kind == NODE_CONDITIONAL || kind == NODE_INDIRECT_CALL)
		node->next = node_at(graph, text, end);
	if (kind == NODE_JUMP || kind == NODE_CALL || kind == NODE_CONDITIONAL)
		node->target = node_at(graph, text, end + displacement);
	atomic_store_explicit(&node->kind, kind, memory_order_release); /* for the acquire in graph_node() */
	return node;
}

/* Most runs that libipt decodes are whole nodes, which need no second copy and no lock. */
uint32_t graph_node_or_literal(Graph *graph, uint32_t number, const struct node *run)
{
	const struct node *node = graph_node(graph, number);
	bool alike = node->kind == run->kind && node->insns == run->insns && !run->narrow_bits &&
		     memcmp(node->lengths, run->lengths, run->insns) == 0;

	return alike ? number : graph_literal(graph, run);
}

uint32_t graph_literal(Graph *graph, const struct node *run)
{
	struct node wanted;

	memset(&wanted, 0, sizeof(wanted));
	wanted.offset = run->offset;
	wanted.text = run->text;
	atomic_init(&wanted.kind, run->kind);
	wanted.narrow_bits = run->narrow_bits;
	wanted.insns = run->insns;
	memcpy(wanted.lengths, run->lengths, run->insns);

	g_autoptr(Locker) locker = graph_lock(graph);
	struct node *node = g_hash_table_lookup(graph->index->literal_set, &wanted);

	if (!node && !nodes_are_full(graph->index)) {
		node = memcpy(&graph->nodes[graph->index->node_count++], &wanted, sizeof(wanted));
		g_hash_table_add(graph->index->literal_set, node);
	}
	return node ? node - graph->nodes : NODE_NONE;
}
