/* An address space as the trace sees it at present: the time is known only to lie before a horizon. */
#pragma once

#include "decoder/flow/feed.h"

/* While the space may be changing, nothing is cached under it. */
#define VIEW_UNSETTLED 1

struct view {
	Space *space;
	uint64_t tag; /* the same for as long as every address holds the same code */
	uint64_t recheck_tsc;
};

/* The tag of the space as it was at `tsc`, and until `*next_tsc`. */
uint64_t view_tag(const Space *space, uint64_t tsc, uint64_t *next_tsc);

/* Returns true if the tag changed. */
bool view_update(struct view *view, Space *space, struct feed *feed);

/* Returns false if two different codes may have been at `ip`; `out` then has the later. */
bool view_find(const struct view *view, struct feed *feed, uint64_t ip, struct mapping *out);
