#include "decoder/flow/targets.h"

#include "decoder/flow/view.h"

static bool has_48_bits(uint64_t ip)
{
	return (ip + (1ULL << 47)) >> 48 == 0;
}

static struct target *neighbour(struct target *targets, const struct target *slot)
{
	return &targets[(slot - targets) ^ 1];
}

static const struct target *put(struct target *targets, uint64_t ip, uint64_t view_tag, uint64_t place)
{
	struct target *slot = target_slot(targets, ip);

	if (slot->view_tag)
		*neighbour(targets, slot) = *slot;
	*slot = (struct target){ ip, view_tag, place };
	return slot;
}

const struct target *target_recall(struct target *targets, uint64_t ip, uint64_t view_tag)
{
	const struct target *other = neighbour(targets, target_slot(targets, ip));

	return other->ip == ip && other->view_tag == view_tag ? put(targets, ip, view_tag, other->place)
							      : NULL;
}

struct position targets_learn(struct target *targets, Graph *graph, uint64_t view_tag,
			      const struct mapping *mapping, uint64_t ip)
{
	if (!mapping->image || !mapping->image->content)
		return (struct position){ NODE_NONE, 0 };

	struct position position = graph_position(graph, mapping, ip);

	if (view_tag != VIEW_UNSETTLED && position.node != NODE_NONE && has_48_bits(ip))
		put(targets, ip, view_tag, place_of(position, 0));
	return position;
}
