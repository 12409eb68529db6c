#pragma once

#include "bundle/reader.h"

/* Where text in the form of /proc/kallsyms puts a symbol of the kernel proper, or 0. */
uint64_t kallsyms_address(struct bytes kallsyms, const char *name);
