#include "decoder/code/space.h"

#include "bundle/search.h"

enum layer {
	LAYER_ANONYMOUS,
	LAYER_CODE,
	LAYER_PATCH,
	LAYERS
};

/* Changes are numbered from 1, so that a change's number is also the generation that it begins. */
struct change {
	uint64_t tsc;
	uint64_t start, end, bias;
	const struct image *image; /* NULL if it clears the space */
	uint32_t last_clear; /* the number of the latest clear so far, or 0 */
};

/*
 * A segment tree over the ranges between boundaries. Each change is listed at the few tree nodes that make up
 * its range, so a search costs a logarithm however often a JIT has rewritten that address.
 */
struct space_index {
	GArray *boundaries; /* uint64_t, ascending, from 0 */
	GArray *listings; /* uint64_t, ascending: see listing() */
};

struct Space {
	Space *parent;
	uint64_t fork_tsc;
	GArray *changes;
	struct space_index *index; /* made on first use: most processes never run in a trace */
};

Space *space_new(Space *parent, uint64_t fork_tsc)
{
	Space *space = g_new(Space, 1);

	*space = (Space){ parent, fork_tsc, g_array_new(FALSE, FALSE, sizeof(struct change)), NULL };
	return space;
}

void space_free(Space *space)
{
	if (!space)
		return;
	if (space->index) {
		g_array_unref(space->index->boundaries);
		g_array_unref(space->index->listings);
		g_free(space->index);
	}
	g_array_unref(space->changes);
	g_free(space);
}

static const struct change *change_numbered(const Space *space, uint32_t number)
{
	return &g_array_index(space->changes, struct change, number - 1);
}

static uint32_t last_clear(const Space *space, uint32_t generation)
{
	return generation ? change_numbered(space, generation)->last_clear : 0;
}

void space_map(Space *space, uint64_t tsc, uint64_t start, uint64_t size_bytes, const struct image *image,
	       uint64_t offset)
{
	struct change change = { tsc,
				 start,
				 start + MIN(size_bytes, UINT64_MAX - start),
				 start - offset,
				 image,
				 last_clear(space, space->changes->len) };

	g_array_append_val(space->changes, change);
}

void space_clear(Space *space, uint64_t tsc)
{
	struct change change = { .tsc = tsc, .last_clear = space->changes->len + 1 };

	g_array_append_val(space->changes, change);
}

uint32_t space_generation(const Space *space, uint64_t tsc, uint64_t *next_tsc)
{
	uint32_t generation = FIRST_WHERE(i, space->changes->len, change_numbered(space, i + 1)->tsc > tsc);

	*next_tsc =
		generation < space->changes->len ? change_numbered(space, generation + 1)->tsc : UINT64_MAX;
	return generation;
}

static enum layer layer_of(const struct image *image)
{
	if (image->kind == IMAGE_ANONYMOUS)
		return LAYER_ANONYMOUS;
	return image->name && !*image->name ? LAYER_PATCH : LAYER_CODE;
}

static uint64_t listing(size_t node, enum layer layer, uint32_t number)
{
	return (uint64_t)(node * LAYERS + layer) << 32 | number;
}

static int number_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static size_t count_up_to(const GArray *numbers, uint64_t limit)
{
	return FIRST_WHERE(i, numbers->len, g_array_index(numbers, uint64_t, i) > limit);
}

/* Equal boundaries need no removing: the ranges between them are empty, and no search ends there. */
static size_t leaf_of(const struct space_index *index, uint64_t ip)
{
	return index->boundaries->len + count_up_to(index->boundaries, ip) - 1;
}

static void list_change(struct space_index *index, const struct change *change, uint32_t number)
{
	enum layer layer = layer_of(change->image);

	for (size_t low = leaf_of(index, change->start), high = leaf_of(index, change->end); low < high;
	     low /= 2, high /= 2) {
		if (low & 1)
			g_array_append_vals(index->listings, &(uint64_t){ listing(low++, layer, number) }, 1);
		if (high & 1)
			g_array_append_vals(index->listings, &(uint64_t){ listing(--high, layer, number) },
					    1);
	}
}

static struct space_index *index_new(const Space *space)
{
	struct space_index *index = g_new(struct space_index, 1);

	index->boundaries = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), 1);
	index->listings = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (uint32_t number = 1; number <= space->changes->len; number++) {
		g_array_append_val(index->boundaries, change_numbered(space, number)->start);
		g_array_append_val(index->boundaries, change_numbered(space, number)->end);
	}
	g_array_sort(index->boundaries, number_compare);
	for (uint32_t number = 1; number <= space->changes->len; number++)
		if (change_numbered(space, number)->image)
			list_change(index, change_numbered(space, number), number);
	g_array_sort(index->listings, number_compare);
	return index;
}

/* The number of the latest change to a layer at this leaf that is in force in `generation`, or 0. */
static uint32_t latest_change(const Space *space, size_t leaf, enum layer layer, uint32_t generation)
{
	const GArray *listings = space->index->listings;
	uint32_t latest = 0;

	for (size_t node = leaf; node; node /= 2) {
		size_t count = count_up_to(listings, listing(node, layer, generation));

		if (count && g_array_index(listings, uint64_t, count - 1) >= listing(node, layer, 0))
			latest = MAX(latest, (uint32_t)g_array_index(listings, uint64_t, count - 1));
	}
	return latest > last_clear(space, generation) ? latest : 0;
}

static void fill_mapping(const Space *space, size_t leaf, uint32_t generation, struct mapping *mapping)
{
	uint32_t anonymous = latest_change(space, leaf, LAYER_ANONYMOUS, generation);
	uint32_t code = latest_change(space, leaf, LAYER_CODE, generation);
	uint32_t patch = latest_change(space, leaf, LAYER_PATCH, generation);
	uint32_t top = MAX(code, patch);

	/* A JIT changes the protection of its memory without changing the code in it. */
	if (anonymous > top && !(top && change_numbered(space, top)->image->name))
		top = anonymous;
	if (!top)
		return;

	const struct change *named = change_numbered(space, top == patch && code ? code : top);

	mapping->image = change_numbered(space, top)->image;
	mapping->bias = change_numbered(space, top)->bias;
	mapping->named_image = named->image;
	mapping->named_bias = named->bias;
}

static struct mapping find_own(Space *space, uint64_t ip, uint32_t generation)
{
	if (g_once_init_enter(&space->index))
		g_once_init_leave(&space->index, index_new(space));

	const GArray *boundaries = space->index->boundaries;
	size_t leaf = leaf_of(space->index, ip), range = leaf - boundaries->len;
	struct mapping mapping = {
		.start = g_array_index(boundaries, uint64_t, range),
		.end = range + 1 < boundaries->len ? g_array_index(boundaries, uint64_t, range + 1)
						   : UINT64_MAX,
	};

	fill_mapping(space, leaf, generation, &mapping);
	return mapping;
}

struct mapping space_find(Space *space, uint64_t ip, uint64_t tsc)
{
	uint64_t start = 0, end = UINT64_MAX, next_tsc;

	for (;; tsc = space->fork_tsc, space = space->parent) {
		uint32_t generation = space_generation(space, tsc, &next_tsc);
		struct mapping mapping = find_own(space, ip, generation);

		start = mapping.start = MAX(start, mapping.start);
		end = mapping.end = MIN(end, mapping.end);
		if (mapping.image || !space->parent || last_clear(space, generation))
			return mapping;
	}
}
