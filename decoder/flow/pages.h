/* Zeroed memory for large tables that are read at random. It costs nothing until it is touched. */
#pragma once

#include <stddef.h>

/* `most`, or as many entries as fit a `share`th of the address space if that is limited (ulimit -v). */
size_t pages_afford(size_t most, size_t entry_bytes, unsigned int share);

void *pages_reserve(size_t size);
void pages_release(void *pages, size_t size);
