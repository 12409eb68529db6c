#include "decoder/schedule/shelf.h"

/* About what an entry and an empty array take. */
#define OVERHEAD_BYTES 256

struct entry {
	GList link;
	const void *key;
	GArray *array;
};

struct Shelf {
	GMutex lock;
	GHashTable *entries; /* by key */
	GQueue by_age; /* the oldest first */
	size_t used_bytes, budget_bytes;
};

Shelf *shelf_new(size_t budget_bytes)
{
	Shelf *shelf = g_new(Shelf, 1);

	*shelf = (Shelf){ .entries = g_hash_table_new_full(NULL, NULL, NULL, g_free),
			  .budget_bytes = budget_bytes };
	g_mutex_init(&shelf->lock);
	return shelf;
}

static size_t array_bytes(GArray *array)
{
	return OVERHEAD_BYTES + (size_t)array->len * g_array_get_element_size(array);
}

static GArray *remove_entry(Shelf *shelf, struct entry *entry)
{
	GArray *array = entry->array;

	shelf->used_bytes -= array_bytes(array);
	g_queue_unlink(&shelf->by_age, &entry->link);
	g_hash_table_remove(shelf->entries, entry->key);
	return array;
}

static void make_room(Shelf *shelf, size_t size_bytes)
{
	while (shelf->by_age.length && shelf->used_bytes + size_bytes > shelf->budget_bytes)
		g_array_unref(remove_entry(shelf, g_queue_peek_head(&shelf->by_age)));
}

void shelf_free(Shelf *shelf)
{
	if (!shelf)
		return;
	make_room(shelf, shelf->budget_bytes);
	g_hash_table_unref(shelf->entries);
	g_mutex_clear(&shelf->lock);
	g_free(shelf);
}

void shelf_put(Shelf *shelf, const void *key, GArray *array)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
	struct entry *entry = g_new(struct entry, 1);

	*entry = (struct entry){ { .data = entry }, key, array };
	make_room(shelf, array_bytes(array));
	shelf->used_bytes += array_bytes(array);
	g_queue_push_tail_link(&shelf->by_age, &entry->link);
	g_hash_table_insert(shelf->entries, (void *)key, entry);
}

GArray *shelf_take(Shelf *shelf, const void *key)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
	struct entry *entry = g_hash_table_lookup(shelf->entries, key);

	return entry ? remove_entry(shelf, entry) : NULL;
}
