/*
 * Code as a graph of straight runs of instructions, decoded once per image however many processes map it.
 * Nodes and placements are only ever added, and never move; any thread may use a graph.
 */
#pragma once

#include <stdatomic.h>

#include "decoder/code/space.h"

#define NODE_MAX_INSNS 24
#define NODE_BITS 25
#define MAX_PLACEMENTS (1U << 22)
/* Stands for an address without code. */
#define NODE_NONE 0
/* Stands for a return to no known call. Unlike NODE_NONE, it is in no key that is 0. */
#define NODE_NOWHERE 1

/* What a node's last instruction does. */
enum node_kind {
	NODE_UNDECODED,
	NODE_OUTSIDE, /* no instructions: the address lies outside the mapping, and must be looked up */
	NODE_INVALID, /* no instructions: the bytes are not one */
	NODE_PLAIN,
	NODE_JUMP,
	NODE_CALL,
	/* From here on, the trace says where it went. */
	NODE_CONDITIONAL,
	NODE_RETURN,
	NODE_INDIRECT_JUMP,
	NODE_INDIRECT_CALL,
	NODE_FAR_CALL, /* syscall, sysenter, int */
	NODE_FAR_RETURN, /* sysret, iret */
	NODE_FAR_JUMP, /* also VM entry */
};

struct node {
	int64_t offset; /* of its first instruction in the image */
	uint32_t text; /* names the image's bytes and the range of them that was mapped */
	uint32_t next; /* the node that follows in memory; NODE_NONE in a literal */
	uint32_t target; /* of a direct branch; NODE_NONE in a literal */
	_Atomic uint8_t kind;
	bool switches_stack; /* it starts the kernel's __switch_to_asm */
	uint8_t narrow_bits; /* 16 or 32 for code that did not run in 64-bit mode, else 0 */
	uint8_t insns;
	uint8_t lengths[NODE_MAX_INSNS];
};

/* A mapping that code ran in. */
struct placement {
	struct mapping mapping;
	uint32_t text;
};

/* An address that has code. Neither number is the same from run to run. */
struct position {
	uint32_t node;
	uint32_t placement;
};

struct graph {
	struct node *nodes;
	struct placement *placements;
	uint32_t placement_room; /* above the number of every placement */
	struct graph_index *index;
};
typedef struct graph Graph;

Graph *graph_new(uint64_t stack_switch_ip);
void graph_free(Graph *graph);

/* `mapping` has a content and holds `ip`. The node is NODE_NONE once the graph is full. */
struct position graph_position(Graph *graph, const struct mapping *mapping, uint64_t ip);

const struct node *graph_decode(Graph *graph, struct node *node);

/* The node, decoded if it was not yet. */
static inline const struct node *graph_node(Graph *graph, uint32_t number)
{
	struct node *node = &graph->nodes[number];

	/* Pairs with the release in graph_decode(). */
	return G_LIKELY(atomic_load_explicit(&node->kind, memory_order_acquire) != NODE_UNDECODED)
		       ? node
		       : graph_decode(graph, node);
}

/* A node without successors, given whole: a run that was cut short, or one that libipt decoded. */
uint32_t graph_literal(Graph *graph, const struct node *run);
/* The same, unless the node `number`, which starts where the run does, is just like it. */
uint32_t graph_node_or_literal(Graph *graph, uint32_t number, const struct node *run);

static inline uint64_t graph_ip(const Graph *graph, struct position position)
{
	return graph->placements[position.placement].mapping.bias + graph->nodes[position.node].offset;
}

/* The bytes in its first `insns` instructions. */
static inline uint32_t node_bytes(const struct node *node, unsigned int insns)
{
	uint32_t size = 0;

	for (unsigned int i = 0; i < insns; i++)
		size += node->lengths[i];
	return size;
}

static inline bool node_is_call(const struct node *node)
{
	return node->kind == NODE_CALL || node->kind == NODE_INDIRECT_CALL;
}
