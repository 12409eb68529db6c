/* An ELF file, in a bundle or on this host. One thread at a time per file. */
#pragma once

#include <gelf.h>

#include "decoder/code/image.h"

struct elf_file {
	Elf *elf;
	Content *content; /* if set, only the parts that were asked for are there */
	void *copy;
};
typedef struct elf_file ElfFile;

/* All three return NULL for what is not ELF. The first decompresses only the parts that are used. */
ElfFile *elf_file_over(Content *content);
/* For libdw, which reads where it likes, and writes to the headers of compressed sections. */
ElfFile *elf_file_copy(Content *content);
/* Closes `fd`, which may be negative. */
ElfFile *elf_file_take(int fd);
void elf_file_free(ElfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

struct section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

/* Steps a zeroed `section` through the file's sections. */
bool elf_file_next(ElfFile *file, struct section *section);
bool elf_file_at(ElfFile *file, size_t index, struct section *out);
/* Finds a section that has bytes in the file. */
bool elf_file_find(ElfFile *file, const char *name, struct section *out);
/* NULL if it has none, or they cannot be read. */
Elf_Data *elf_file_data(ElfFile *file, const struct section *section);
struct bytes elf_file_bytes(ElfFile *file, const struct section *section);

/* Empty if it has none. */
struct bytes elf_file_build_id(ElfFile *file);

/* Between file offsets and the addresses that the linker gave them. False outside the loaded segments. */
bool elf_file_address(ElfFile *file, uint64_t offset, uint64_t *out_address);
bool elf_file_offset(ElfFile *file, uint64_t address, uint64_t *out_offset);
