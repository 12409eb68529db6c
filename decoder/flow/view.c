#include "decoder/flow/view.h"

/* A process's half of the address space has 47 bits, which leaves the rest of a pointer for a generation. */
#define GENERATION_SHIFT 47
#define MAX_GENERATION ((1U << (64 - GENERATION_SHIFT)) - 1)

uint64_t view_tag(const Space *space, uint64_t tsc, uint64_t *next_tsc)
{
	uint64_t generation = space_generation(space, tsc, next_tsc);

	return generation <= MAX_GENERATION ? generation << GENERATION_SHIFT | (uintptr_t)space
					    : VIEW_UNSETTLED;
}

bool view_update(struct view *view, Space *space, struct feed *feed)
{
	if (space == view->space && feed->clock.tsc < view->recheck_tsc && feed->clock.fresh)
		return false;

	uint64_t next_tsc, old_tag = view->tag, tag = view_tag(space, feed->clock.tsc, &next_tsc);
	bool settled = tag != VIEW_UNSETTLED && feed_horizon(feed, next_tsc).tsc < next_tsc;

	view->space = space;
	view->tag = settled ? tag : VIEW_UNSETTLED;
	view->recheck_tsc = feed_safe_before(feed, next_tsc);
	return view->tag != old_tag || !settled;
}

static bool has_code(const struct mapping *mapping)
{
	return mapping->image && mapping->image->content;
}

bool view_find(const struct view *view, struct feed *feed, uint64_t ip, struct mapping *out)
{
	*out = space_find(view->space, ip, feed->clock.tsc);
	if (view->tag != VIEW_UNSETTLED)
		return true;

	struct mapping earlier = *out, later = space_find(view->space, ip, feed_horizon(feed, 0).tsc);

	if (!later.image)
		return true;
	*out = later;
	return !has_code(&earlier) ||
	       (earlier.image->content == later.image->content && earlier.bias == later.bias);
}
