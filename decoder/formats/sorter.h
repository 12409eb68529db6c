/* Sorts any number of rows of one size in bounded memory, by way of a temporary file. */
#pragma once

#include <stdint.h>

#include "bundle/error.h"

typedef struct Sorter Sorter;

Sorter *sorter_new(size_t row_bytes, size_t memory_bytes, GCompareFunc compare);
void sorter_free(Sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sorter, sorter_free)

void sorter_add(Sorter *sorter, const void *row);
/* After the last row. It also reports a failure in adding one. */
[[nodiscard]] struct error *sorter_finish(Sorter *sorter);
/* The next row, valid until the next call; or NULL. */
const void *sorter_next(Sorter *sorter);
