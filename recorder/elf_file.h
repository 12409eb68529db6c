/* What the recorder needs from an ELF file. The file is a tenant's, so callers first drop their privileges.
 */
#pragma once

#include <libelf.h>

#include "bundle/reader.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

struct file_range {
	uint64_t offset, size_bytes;
};

/* NULL if it is not an ELF file. Reads on demand and maps nothing, so a truncation cannot raise SIGBUS. */
Elf *elf_file_open(int fd);

/* Empty if it has none. It borrows from `elf`. */
struct bytes elf_build_id(Elf *elf);

/* The debug sections and their headers, as struct file_range. With these zeroed, the file is sound without
 * them. */
GArray *elf_debug_ranges(Elf *elf);

/* Where a function starts in the file. */
[[nodiscard]] struct error *elf_function_offset(Elf *elf, const char *name, uint64_t *out);
