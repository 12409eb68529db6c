#include "decoder/flow/stride_table.h"

#include <assert.h>

#include "decoder/flow/pages.h"

#define FIRST_BYTES (2U << 20)
#define MAX_BYTES (64U << 20)

static_assert(sizeof(struct stride) == 1U << PATH_KEY_TURN, "a key's middle bits are an offset");
static_assert(PATH_MAX_NODES * NODE_MAX_INSNS <= STRIDE_INSNS_MASK && PATH_MAX_NODES <= UINT8_MAX,
	      "a stride holds its counts");

static struct stride_table table_sized(size_t size_bytes)
{
	return (struct stride_table){ { pages_reserve(size_bytes), size_bytes - sizeof(struct stride) }, 0 };
}

static size_t table_bytes(const struct stride_table *table)
{
	return table->index.offset_mask + sizeof(struct stride);
}

void stride_table_init(struct stride_table *table)
{
	*table = table_sized(FIRST_BYTES);
}

void stride_table_clear(struct stride_table *table)
{
	pages_release(table->index.slots, table_bytes(table));
}

/* A table at its largest starts afresh, which bounds memory. */
static void table_grow(struct stride_table *table)
{
	size_t size_bytes = table_bytes(table);
	struct stride_table grown = table_sized(MIN(2 * size_bytes, MAX_BYTES));

	for (size_t offset = 0; size_bytes < MAX_BYTES && offset < size_bytes;
	     offset += sizeof(struct stride)) {
		const struct stride *stride = stride_home(table->index, offset);

		if (stride->key) {
			*stride_slot(grown.index, stride->key) = *stride;
			grown.count++;
		}
	}
	stride_table_clear(table);
	*table = grown;
}

struct stride stride_of(uint32_t key, const struct path *path)
{
	bool needs_tip = path->end == PATH_NEEDS_TIP;
	bool goes_on = path_key_code(key) == PATH_TO_TIP ? !needs_tip : path->code > PATH_TO_TIP;

	return (struct stride){
		.key = key,
		.next_key =
			path_key(needs_tip || path->pops ? NODE_NONE : path->next, goes_on ? path->code : 0),
		.pushed_key = path_key(path->pushed == NODE_NONE ? NODE_NOWHERE : path->pushed, 0),
		.length = path->insns | (goes_on ? 0 : STRIDE_ENDS_PACKET),
		.calls = path->calls,
		.lift = STRIDE_LEVEL * (1 + (path->pushed != NODE_NONE) - path->pops),
	};
}

const struct stride *stride_table_add(struct stride_table *table, uint32_t key, const struct path *path)
{
	if (table->count > table_bytes(table) / sizeof(struct stride) / 4 * 3)
		table_grow(table);

	struct stride *stride = stride_slot(table->index, key);

	table->count += !stride->key;
	*stride = stride_of(key, path);
	return stride;
}
