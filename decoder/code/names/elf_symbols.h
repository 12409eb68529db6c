/* The three things in an ELF file that tell its functions apart. The file must outlive the table. */
#pragma once

#include "decoder/code/names/elf_file.h"
#include "decoder/code/names/table.h"

/* From .symtab and .dynsym. */
void table_add_elf_symbols(GArray *table, ElfFile *file);

/* The entries of its procedure linkage tables, each named for where it leads. Add the symbols first. */
void table_add_plt(GArray *table, ElfFile *file);

/* Bare bounds from .eh_frame, which stripping leaves. */
void table_add_frames(GArray *table, ElfFile *file);
