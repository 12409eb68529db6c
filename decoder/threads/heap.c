#include "decoder/threads/heap.h"

GArray *heap_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct heap_entry));
}

void heap_push(GArray *heap, struct heap_entry entry)
{
	size_t index = heap->len;
	struct heap_entry *entries = heap_top(g_array_append_val(heap, entry));

	for (; index && heap_before(&entry, &entries[(index - 1) / 2]); index = (index - 1) / 2)
		entries[index] = entries[(index - 1) / 2];
	entries[index] = entry;
}

void heap_settle(GArray *heap)
{
	struct heap_entry *entries = heap_top(heap), entry = entries[0];
	size_t index = 0;

	for (size_t child = 1; child < heap->len; index = child, child = 2 * child + 1) {
		child += child + 1 < heap->len && heap_before(&entries[child + 1], &entries[child]);
		if (!heap_before(&entries[child], &entry))
			break;
		entries[index] = entries[child];
	}
	entries[index] = entry;
}

void heap_pop(GArray *heap)
{
	g_array_remove_index_fast(heap, 0);
	if (heap->len)
		heap_settle(heap);
}
