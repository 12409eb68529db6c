#include "decoder/analysis/call_store.h"

#include "decoder/flow/pages.h"

/* Either of these fills a store too. */
#define MAX_ORIGINS (CALL_BATCH / 16)
#define MAX_OUTCOMES (CALL_BATCH / 8)

static unsigned int origin_hash(const void *key)
{
	const struct call_origin *origin = key;

	return (origin->id.lane * 1000003 + origin->id.unit) * 31 + (origin->tsc >> LOW_BITS);
}

static gboolean origins_equal(const void *left, const void *right)
{
	const struct call_origin *a = left, *b = right;

	return id_equal(&a->id, &b->id) && a->tsc == b->tsc;
}

void call_store_init(struct call_store *store)
{
	*store = (struct call_store){ .calls = pages_reserve(CALL_BATCH * sizeof(*store->calls)),
				      .spare_blocks = g_ptr_array_new(),
				      .origins = g_ptr_array_new_with_free_func(g_free),
				      .known_origins = g_hash_table_new(origin_hash, origins_equal),
				      .outcomes = g_array_new(FALSE, FALSE, sizeof(struct call_outcome)) };
}

void call_store_destroy(struct call_store *store)
{
	pages_release(store->calls, CALL_BATCH * sizeof(*store->calls));
	g_ptr_array_unref(store->spare_blocks);
	g_hash_table_unref(store->known_origins);
	g_ptr_array_unref(store->origins);
	g_array_unref(store->outcomes);
}

void call_store_empty(struct call_store *store)
{
	store->used_blocks = 0;
	g_ptr_array_set_size(store->spare_blocks, 0);
	g_hash_table_remove_all(store->known_origins);
	g_ptr_array_set_size(store->origins, 0);
	g_array_set_size(store->outcomes, 0);
}

void call_pile_clear(struct call_pile *pile)
{
	g_clear_pointer(&pile->blocks, g_ptr_array_unref);
	*pile = (struct call_pile){};
}

const struct call_origin *call_store_origin(struct call_store *store, const struct frame *frame)
{
	struct call_origin origin = { frame->id, frame->start_tsc >> LOW_BITS << LOW_BITS,
				      store->origins->len };

	origin.id.ordinal = origin.id.ordinal >> LOW_BITS << LOW_BITS;

	struct call_origin *known = g_hash_table_lookup(store->known_origins, &origin);

	if (!known) {
		g_ptr_array_add(store->origins, known = g_memdup2(&origin, sizeof(origin)));
		g_hash_table_add(store->known_origins, known);
	}
	return known;
}

static bool add_block(struct call_store *store, struct call_pile *pile)
{
	GPtrArray *spares = store->spare_blocks;

	if (!spares->len && store->used_blocks == CALL_BATCH / BLOCK_CALLS)
		return false;
	pile->next = spares->len ? g_ptr_array_steal_index(spares, spares->len - 1)
				 : store->calls + BLOCK_CALLS * store->used_blocks++;
	pile->end = pile->next + BLOCK_CALLS;
	pile->blocks = pile->blocks ?: g_ptr_array_new();
	g_ptr_array_add(pile->blocks, pile->next);
	return true;
}

bool call_store_prepare(struct call_store *store, struct call_pile *pile, const struct frame *frame)
{
	if (store->origins->len >= MAX_ORIGINS || store->outcomes->len >= MAX_OUTCOMES)
		return false;
	if (!pile->blocks || !call_origin_fits(&pile->origin, frame))
		pile->origin = *call_store_origin(store, frame);
	return pile->next != pile->end || add_block(store, pile);
}

/* Only a pile's first block is ever empty. */
bool call_store_take_back(struct call_store *store, struct call_pile *pile, struct stored_call *call)
{
	if (call + 1 != pile->next)
		return false;
	pile->next = call;
	if (call + BLOCK_CALLS == pile->end && pile->blocks->len > 1) {
		g_ptr_array_add(store->spare_blocks,
				g_ptr_array_steal_index(pile->blocks, pile->blocks->len - 1));
		pile->next = pile->end =
			(struct stored_call *)pile->blocks->pdata[pile->blocks->len - 1] + BLOCK_CALLS;
	}
	return true;
}

uint64_t call_store_put_aside(struct call_store *store, const struct call_outcome *outcome)
{
	g_array_append_vals(store->outcomes, outcome, 1);
	return (uint64_t)(store->outcomes->len - 1) << OUTCOME_FLAG_BITS | OUTCOME_ASIDE;
}
