#include "decoder/flow/sketch.h"

uint64_t guess_place(const struct atlas *atlas, const struct guess *guess, uint64_t ip)
{
	const struct target *target = target_find(atlas->targets, ip, guess->tag);

	if (target)
		return target->place;

	struct mapping mapping = space_find(guess->space, ip, guess->tsc);
	struct position position =
		targets_learn(atlas->targets, atlas->trace->graph, guess->tag, &mapping, ip);

	return position.node == NODE_NONE ? 0 : place_of(position, 0);
}
