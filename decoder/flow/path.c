#include "decoder/flow/path.h"

/* Takes the oldest bit, which lies just below the leading 1. */
static bool take_bit(uint32_t *code)
{
	uint32_t oldest = 1U << (30 - __builtin_clz(*code));
	bool bit = *code & oldest;

	*code = (*code & (oldest - 1)) | oldest;
	return bit;
}

/* The hardware does not count a call to the next instruction, which only reads the address. */
static bool pushes_return(const struct node *node)
{
	return node->kind == NODE_INDIRECT_CALL || (node->kind == NODE_CALL && node->target != node->next);
}

static bool path_takes(const struct path *path, const struct node *node)
{
	return node->insns && path->count < PATH_MAX_NODES && !(node->switches_stack && path->count) &&
	       !(pushes_return(node) && path->pushed != NODE_NONE);
}

static bool stop(struct path *path, enum path_end end)
{
	path->end = end;
	return false;
}

static bool follow_return(struct path *path)
{
	bool compressed = path->code > PATH_TO_TIP;

	if (compressed && !take_bit(&path->code))
		return stop(path, PATH_CONTRADICTED);
	path->pops = path->pushed == NODE_NONE;
	path->next = path->pushed;
	path->pushed = NODE_NONE;
	if (!compressed)
		return stop(path, PATH_NEEDS_TIP);
	if (path->pops)
		return stop(path, PATH_POPS);
	return path->code > PATH_TO_TIP || stop(path, PATH_DONE);
}

/* Moves past the node's last instruction. Returns false where the path ends. */
static bool follow_branch(struct path *path, const struct node *node)
{
	if (pushes_return(node))
		path->pushed = node->next;
	switch ((enum node_kind)node->kind) {
	case NODE_PLAIN:
		path->next = node->next;
		return true;
	case NODE_JUMP:
	case NODE_CALL:
		path->next = node->target;
		return true;
	case NODE_CONDITIONAL:
		if (path->code <= PATH_TO_TIP)
			return stop(path, PATH_CONTRADICTED);
		path->next = take_bit(&path->code) ? node->target : node->next;
		/* An interrupt may come next, so nothing is known past the last bit. */
		return path->code > PATH_TO_TIP || stop(path, PATH_DONE);
	case NODE_RETURN:
		return follow_return(path);
	default:
		return stop(path, PATH_NEEDS_TIP);
	}
}

void path_follow(Graph *graph, uint32_t key, struct path *path)
{
	path->count = path->insns = path->calls = 0;
	path->pushed = NODE_NONE;
	path->pops = false;
	path->end = PATH_PAUSES;
	path->next = path_key_node(key);
	path->code = path_key_code(key);
	for (;;) {
		const struct node *node = graph_node(graph, path->next);

		if (!path_takes(path, node))
			return;
		path->nodes[path->count++] = path->next;
		path->insns += node->insns;
		path->calls += node_is_call(node);
		if (!follow_branch(path, node) || path->code == PATH_ONE_NODE)
			return;
	}
}
