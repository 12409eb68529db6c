/*
 * A path is the way through the graph that up to six TNT bits select from a node. A 32-bit key names it: the
 * node, and a code, which is the bits below a leading 1. A key always gives the same nodes, so whatever is
 * worked out from them can be cached under it. All of a path lies in one mapping.
 */
#pragma once

#include "decoder/flow/graph.h"

#define PATH_CODE_BITS 7
#define PATH_CODE_MASK ((1U << PATH_CODE_BITS) - 1)
/* The two codes without bits. */
#define PATH_ONE_NODE 0
#define PATH_TO_TIP 1

#define PATH_MAX_NODES 48

/*
 * A key is its own hash, since the walker spends most of its time between one table entry and the next. Each
 * node mixes its own bits into the code, and the whole is rotated to make a byte offset. So the paths from a
 * node share a page, and XOR with path_key(NODE_NONE, code) adds a code to a key that has none.
 */
#define PATH_KEY_TURN 4

static inline uint32_t path_mix(uint32_t node)
{
	return node * 0x9e3779b1 >> (32 - PATH_CODE_BITS);
}

static inline uint32_t path_key(uint32_t node, uint32_t code)
{
	return node << (PATH_CODE_BITS + PATH_KEY_TURN) | node >> (NODE_BITS - PATH_KEY_TURN) |
	       (code ^ path_mix(node)) << PATH_KEY_TURN;
}

static inline uint32_t path_key_node(uint32_t key)
{
	return (key >> PATH_KEY_TURN | key << (32 - PATH_KEY_TURN)) >> PATH_CODE_BITS;
}

static inline uint32_t path_key_code(uint32_t key)
{
	return (key >> PATH_KEY_TURN & PATH_CODE_MASK) ^ path_mix(path_key_node(key));
}

/* A placement and a path's key in one word. */
static inline uint64_t place_of(struct position position, uint32_t code)
{
	return (uint64_t)position.placement << 32 | path_key(position.node, code);
}

static inline struct position place_position(uint64_t place)
{
	return (struct position){ path_key_node(place), place >> 32 };
}

enum path_end {
	PATH_DONE, /* the bits are used up, and `next` follows */
	PATH_POPS, /* at a compressed return to a call made before the path */
	PATH_NEEDS_TIP, /* at an indirect or far branch, or an uncompressed return */
	PATH_PAUSES, /* before `next`: the path is full, or that node needs attention */
	PATH_CONTRADICTED, /* the bits do not fit the code */
};

struct path {
	uint32_t nodes[PATH_MAX_NODES]; /* in the order in which they ran */
	uint32_t count;
	uint32_t insns, calls;
	enum path_end end;
	uint32_t next;
	uint32_t code; /* the bits that are left */
	/* The net effect on the return-compression stack: at most one of these. */
	bool pops;
	uint32_t pushed; /* the node to return to, or NODE_NONE */
};

void path_follow(Graph *graph, uint32_t key, struct path *path);

/* Whether the path that followed `code` has instructions, and leads to a node or to the next TIP. */
static inline bool path_is_stride(const struct path *path, uint32_t code)
{
	if (path->end == PATH_NEEDS_TIP)
		return code == PATH_TO_TIP; /* a deferred one is the walker's business */
	return path->count && path->end != PATH_CONTRADICTED && (path->pops || path->next != NODE_NONE);
}
