/* Keeps the longest of any number of items, in their order and in bounded memory. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct interval {
	int64_t start_ns, end_ns;
};

static inline uint64_t interval_ns(struct interval interval)
{
	return interval.end_ns - interval.start_ns;
}

struct shortlist {
	GArray *items; /* each starts with a struct interval. Until it is closed, some are no longer kept */
	uint64_t floor_ns; /* all that are at least this long are kept, and no other */
	uint64_t offered, kept, limit;
	uint32_t *kept_by_class;
};

struct shortlist shortlist_new(size_t item_bytes, uint64_t limit, uint64_t floor_ns);
void shortlist_clear(struct shortlist *list);

/* Counts an item. If the answer is true, add it. */
static inline bool shortlist_offer(struct shortlist *list, struct interval interval)
{
	list->offered++;
	return interval_ns(interval) >= list->floor_ns;
}

void shortlist_add(struct shortlist *list, const void *item);

/* Leaves in `items` those that are kept, at most `limit`. */
void shortlist_close(struct shortlist *list, uint64_t limit);
