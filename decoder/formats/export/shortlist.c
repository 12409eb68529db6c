#include "decoder/formats/export/shortlist.h"

/* Lengths fall into classes by their leading bits, so the floor rises by less than half a percent at a time.
 */
#define CLASS_BITS 8
#define CLASSES ((64 - CLASS_BITS + 1) << CLASS_BITS)

static size_t class_of(uint64_t ns)
{
	unsigned int shift = 63 - __builtin_clzll(ns | 1U << CLASS_BITS) - CLASS_BITS;

	return (shift << CLASS_BITS) + (ns >> shift);
}

static uint64_t class_floor_ns(size_t class)
{
	unsigned int shift = MAX(class >> CLASS_BITS, 1) - 1;

	return (uint64_t)(class - (shift << CLASS_BITS)) << shift;
}

struct shortlist shortlist_new(size_t item_bytes, uint64_t limit, uint64_t floor_ns)
{
	return (struct shortlist){ .items = g_array_new(FALSE, FALSE, item_bytes),
				   .floor_ns = floor_ns,
				   .limit = limit,
				   .kept_by_class = g_new0(uint32_t, CLASSES) };
}

void shortlist_clear(struct shortlist *list)
{
	g_array_unref(list->items);
	g_free(list->kept_by_class);
}

static void raise_floor(struct shortlist *list)
{
	for (size_t class = class_of(list->floor_ns); list->kept > list->limit; class++) {
		list->kept -= list->kept_by_class[class];
		list->floor_ns = class_floor_ns(class + 1);
	}
}

static void drop_short(struct shortlist *list)
{
	size_t size = g_array_get_element_size(list->items);
	char *items = list->items->data, *end = items + list->items->len * size, *to = items;

	for (const char *item = items; item < end; item += size) {
		if (interval_ns(*(const struct interval *)item) >= list->floor_ns) {
			memmove(to, item, size);
			to += size;
		}
	}
	g_array_set_size(list->items, (to - items) / size);
}

void shortlist_add(struct shortlist *list, const void *item)
{
	g_array_append_vals(list->items, item, 1);
	list->kept_by_class[class_of(interval_ns(*(const struct interval *)item))]++;
	list->kept++;
	raise_floor(list);
	if (list->items->len > list->limit + list->limit / 4)
		drop_short(list);
}

void shortlist_close(struct shortlist *list, uint64_t limit)
{
	list->limit = limit;
	raise_floor(list);
	if (list->items->len > list->kept)
		drop_short(list);
}
