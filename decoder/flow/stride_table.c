#include "decoder/flow/stride_table.h"

#include <assert.h>

#include "decoder/flow/pages.h"

#define FIRST_SLOTS (1U << 17)
#define MAX_SLOTS (1U << 22)

static_assert(PATH_MAX_NODES * NODE_MAX_INSNS < 1 << EFFECT_PUSH_SHIFT && PATH_MAX_NODES < 64,
	      "a tally fits its bits");
static_assert(EFFECT_PUSH_SHIFT + NODE_BITS <= TALLY_CALL_SHIFT, "a node fits between a tally's halves");

static struct stride_table table_sized(size_t slots)
{
	return (struct stride_table){ pages_reserve(slots * sizeof(struct stride)), slots - 1, 0 };
}

void stride_table_init(struct stride_table *table)
{
	*table = table_sized(FIRST_SLOTS);
}

void stride_table_clear(struct stride_table *table)
{
	pages_release(table->slots, (table->mask + 1) * sizeof(struct stride));
}

/* The key's slot, or the empty one where it belongs. */
static struct stride *slot_for(const struct stride_table *table, uint32_t key)
{
	size_t index = stride_home(*table, key) - table->slots;

	while (table->slots[index].key != key && table->slots[index].key)
		index = (index + 1) & table->mask;
	return &table->slots[index];
}

/* The stride that is displaced only moves further along its own run of full slots, so it is still found. */
bool stride_table_bring_home(struct stride_table table, uint32_t key)
{
	struct stride *home = stride_home(table, key), *slot = slot_for(&table, key);
	struct stride found = *slot;

	if (!found.key)
		return false;
	*slot = *home;
	*home = found;
	return true;
}

/* A table at its largest starts afresh, which bounds memory. */
static void table_grow(struct stride_table *table)
{
	struct stride_table grown = table_sized(MIN(2 * (table->mask + 1), MAX_SLOTS));

	for (size_t i = 0; grown.mask > table->mask && i <= table->mask; i++) {
		if (table->slots[i].key) {
			*slot_for(&grown, table->slots[i].key) = table->slots[i];
			grown.count++;
		}
	}
	stride_table_clear(table);
	*table = grown;
}

void stride_table_add(struct stride_table *table, uint32_t key, const struct path *path)
{
	bool needs_tip = path->end == PATH_NEEDS_TIP;
	uint64_t depth_change = (path->pushed != NODE_NONE) - path->pops;

	if (table->count > table->mask / 4 * 3)
		table_grow(table);

	struct stride *stride = slot_for(table, key);

	table->count += !stride->key;
	*stride = (struct stride){
		.key = key,
		.next_key = path_key(needs_tip || path->pops ? NODE_NONE : path->next, path->code),
		.effect = tally_of(path->insns, path->calls) | (uint64_t)path->pushed << EFFECT_PUSH_SHIFT |
			  (uint64_t)needs_tip << EFFECT_TIP_BIT | depth_change << EFFECT_DEPTH_SHIFT,
	};
}
