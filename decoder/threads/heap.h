/* The queue behind every merge: the entry with the least time, then the least rank, is on top. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct heap_entry {
	uint64_t time; /* complement both to merge backwards */
	uint64_t rank;
	void *item;
};

/* A heap is a GArray of struct heap_entry. */
GArray *heap_new(void);
void heap_push(GArray *heap, struct heap_entry entry);
void heap_pop(GArray *heap);
/* Puts the top entry in its place after its time or rank grew. */
void heap_settle(GArray *heap);

static inline struct heap_entry *heap_top(const GArray *heap)
{
	return heap->len ? (struct heap_entry *)heap->data : NULL;
}

static inline gboolean heap_before(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->time < b->time || (a->time == b->time && a->rank < b->rank);
}
