/* Makes bare code an x86-64 ELF file, for tools that read nothing else. */
#pragma once

#include "bundle/reader.h"

struct elf_segment {
	uint64_t address;
	struct bytes bytes;
};

/* Where the code starts in such a file, if it has one segment. */
#define WRAPPED_CODE_OFFSET 120

/* The headers of a file of this e_type. The segments' bytes follow them, in order. */
GByteArray *elf_wrapper_new(uint16_t type, const struct elf_segment *segments, size_t count);
