#include "decoder/flow/targets.h"

#include "decoder/flow/view.h"

static bool has_48_bits(uint64_t ip)
{
	return (ip + (1ULL << 47)) >> 48 == 0;
}

struct position targets_learn(struct target *targets, Graph *graph, uint64_t view_tag,
			      const struct mapping *mapping, uint64_t ip)
{
	if (!mapping->image || !mapping->image->content)
		return (struct position){ NODE_NONE, 0 };

	struct position position = graph_position(graph, mapping, ip);

	if (view_tag != VIEW_UNSETTLED && position.node != NODE_NONE && has_48_bits(ip))
		*target_slot(targets, ip) = (struct target){ ip, view_tag, place_of(position, 0) };
	return position;
}
