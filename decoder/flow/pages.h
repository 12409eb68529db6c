/* Zeroed memory for large tables that are read at random. It costs nothing until it is touched. */
#pragma once

#include <stddef.h>

void *pages_reserve(size_t size);
void pages_release(void *pages, size_t size);
