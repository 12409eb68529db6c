/* An ELF file on this host: how it is found, identified and put into an import. */
#pragma once

#include <gelf.h>

#include "decoder/formats/import/import.h"
#include "decoder/formats/import/input.h"

typedef struct HostElf HostElf;

/* Refuses what is not an ELF file for x86. */
[[nodiscard]] struct error *host_elf_open(const char *path, HostElf **out);
[[nodiscard]] struct error *host_elf_open_vdso(HostElf **out);

/*
 * Looks for the traced machine's `path` in the cache, then under the sysroot or on this host. An empty
 * `build_id` matches any file. The error says what was found in its place.
 */
[[nodiscard]] struct error *host_elf_find(const struct import *import, const char *path,
					  struct bytes build_id, HostElf **out);

void host_elf_free(HostElf *elf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostElf, host_elf_free)

struct bytes host_elf_bytes(const HostElf *elf);
/* Empty if it has none. */
struct bytes host_elf_build_id(const HostElf *elf);
const char *host_elf_triple(const HostElf *elf);
/* Its PT_LOAD headers, as GElf_Phdr. There is at least one, and each lies within the file. */
const GArray *host_elf_segments(const HostElf *elf);
/* Where its first segment lies unless it is moved. */
uint64_t host_elf_base(const HostElf *elf);
/* The address in the symbol table, or 0. */
uint64_t host_elf_symbol(const HostElf *elf, const char *name);

/* Fails, naming both ids, if `build_id` is not empty and is not the file's. */
[[nodiscard]] struct error *host_elf_check(const HostElf *elf, struct bytes build_id);

/* Adds the file as an image with this name, and returns its id. */
uint64_t host_elf_add(const HostElf *elf, struct import *import, const char *name);
/* Maps that image's code for all time, with its first segment at `base`. The kernel's half is shared. */
void host_elf_map(const HostElf *elf, Draft *draft, uint64_t image, int32_t pid, uint64_t base);
