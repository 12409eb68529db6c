/* Reads the running kernel's memory. */
#pragma once

#include "bundle/reader.h"

typedef struct Kcore Kcore;

/* Without access, the error says how to go on. */
[[nodiscard]] struct error *kcore_open(Kcore **out);
void kcore_free(Kcore *kcore);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kcore, kcore_free)

/* NULL if it cannot be read. What is not mapped reads as zeros. */
GBytes *kcore_read(Kcore *kcore, uint64_t address, size_t size);
