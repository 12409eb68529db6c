/* Arrays that may be wanted again, within a budget: the oldest make room. Any thread may use it. */
#pragma once

#include <glib.h>

typedef struct Shelf Shelf;

Shelf *shelf_new(size_t budget_bytes);
void shelf_free(Shelf *shelf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shelf, shelf_free)

/* Takes over the reference. The key must not be on the shelf. The newest array stays whatever its size. */
void shelf_put(Shelf *shelf, const void *key, GArray *array);
/* Hands the reference back, or returns NULL if the array is gone. */
GArray *shelf_take(Shelf *shelf, const void *key);
