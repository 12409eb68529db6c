#include "recorder/address_space.h"

#include "bundle/search.h"

/* Part of a mapping, or of a code record. */
struct range {
	uint64_t start, end;
	uint64_t offset; /* in the image, or in `bytes` */
	uint64_t image;
	GBytes *bytes;
	char *name; /* a counted string */
};

/* Trees of ranges that do not overlap. Patches lie over named code, which lies over mappings. */
enum layer {
	LAYER_MAPS,
	LAYER_CODE,
	LAYER_PATCHES,
	LAYERS
};

struct AddressSpace {
	GTree *layers[LAYERS];
};

static int range_compare(const void *a, const void *b, void *)
{
	return COMPARE(((const struct range *)a)->end, ((const struct range *)b)->end);
}

static void range_free(void *data)
{
	struct range *range = data;

	g_bytes_unref(range->bytes);
	g_clear_pointer(&range->name, g_ref_string_release);
	g_free(range);
}

static void layer_insert(GTree *layer, struct range range)
{
	if (range.start >= range.end)
		return;
	if (range.bytes) {
		g_bytes_ref(range.bytes);
		g_ref_string_acquire(range.name);
	}
	g_tree_insert(layer, g_memdup2(&range, sizeof(range)), NULL);
}

static void layer_punch(GTree *layer, uint64_t start, uint64_t end)
{
	for (GTreeNode *node;
	     start < end && (node = g_tree_upper_bound(layer, &(struct range){ .end = start }));) {
		struct range *old = g_tree_node_key(node), before = *old, after = *old;

		if (old->start >= end)
			return;
		before.end = start;
		after.start = end;
		after.offset += end - old->start;
		g_tree_steal(layer, old);
		layer_insert(layer, before);
		layer_insert(layer, after);
		range_free(old);
	}
}

AddressSpace *address_space_new(void)
{
	AddressSpace *space = g_new(AddressSpace, 1);

	for (int i = 0; i < LAYERS; i++)
		space->layers[i] = g_tree_new_full(range_compare, NULL, range_free, NULL);
	return space;
}

AddressSpace *address_space_copy(const AddressSpace *space)
{
	AddressSpace *copy = address_space_new();

	for (int i = 0; i < LAYERS; i++)
		for (GTreeNode *node = g_tree_node_first(space->layers[i]); node;
		     node = g_tree_node_next(node))
			layer_insert(copy->layers[i], *(struct range *)g_tree_node_key(node));
	return copy;
}

void address_space_free(AddressSpace *space)
{
	if (!space)
		return;
	for (int i = 0; i < LAYERS; i++)
		g_tree_unref(space->layers[i]);
	g_free(space);
}

void address_space_remove_code(AddressSpace *space, uint64_t start, uint64_t size_bytes)
{
	layer_punch(space->layers[LAYER_CODE], start, start + size_bytes);
	layer_punch(space->layers[LAYER_PATCHES], start, start + size_bytes);
}

void address_space_map(AddressSpace *space, const struct map_record *map, bool is_anonymous)
{
	struct range range = { map->start, map->start + map->size_bytes, map->offset, .image = map->image };

	if (!is_anonymous)
		address_space_remove_code(space, map->start, map->size_bytes);
	layer_punch(space->layers[LAYER_MAPS], range.start, range.end);
	layer_insert(space->layers[LAYER_MAPS], range);
}

void address_space_add_code(AddressSpace *space, const struct code_record *code)
{
	g_autoptr(GBytes) bytes = g_bytes_new(code->bytes.data, code->bytes.size);
	g_autoptr(GRefString) name = g_ref_string_new(code->name);
	struct range range = { code->start, code->start + code->bytes.size, .bytes = bytes, .name = name };

	if (*name)
		layer_punch(space->layers[LAYER_CODE], range.start, range.end);
	layer_punch(space->layers[LAYER_PATCHES], range.start, range.end);
	layer_insert(space->layers[*name ? LAYER_CODE : LAYER_PATCHES], range);
}

static struct record record_of(const struct range *range, int32_t pid, uint64_t tsc)
{
	uint64_t size = range->end - range->start;

	if (!range->bytes)
		return (struct record){ RECORD_MAP, tsc,
					.map = { pid, range->start, size, range->offset, range->image } };

	const uint8_t *data = g_bytes_get_data(range->bytes, NULL);

	return (struct record){ RECORD_CODE, tsc,
				.code = { pid, range->start, range->name, { data + range->offset, size } } };
}

void address_space_replay(const AddressSpace *space, int32_t pid, uint64_t tsc, struct record_sink sink)
{
	for (int i = 0; i < LAYERS; i++)
		for (GTreeNode *node = g_tree_node_first(space->layers[i]); node;
		     node = g_tree_node_next(node))
			sink_put(sink, record_of(g_tree_node_key(node), pid, tsc));
}
