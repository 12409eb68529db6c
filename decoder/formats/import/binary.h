/* An ELF file on this host: how it is found, identified and put into an import. */
#pragma once

#include <gelf.h>

#include "decoder/formats/import/import.h"
#include "decoder/formats/import/input.h"

typedef struct Binary Binary;

/* Refuses what is not an ELF file for x86. */
MUST_CHECK struct error *binary_open(const char *path, Binary **out);

/*
 * Looks for the traced machine's `path` in the cache, then under the sysroot or on this host. An empty
 * `build_id` matches any file. The error says what was found in its place.
 */
MUST_CHECK struct error *binary_find(const struct import *import, const char *path, struct bytes build_id,
				     Binary **out);

void binary_free(Binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_free)

struct bytes binary_bytes(const Binary *binary);
/* Empty if it has none. */
struct bytes binary_build_id(const Binary *binary);
const char *binary_triple(const Binary *binary);
/* Its PT_LOAD headers, as GElf_Phdr. There is at least one, and each lies within the file. */
const GArray *binary_segments(const Binary *binary);
/* Where its first segment lies unless it is moved. */
uint64_t binary_base(const Binary *binary);
/* The address in the symbol table, or 0. */
uint64_t binary_symbol(const Binary *binary, const char *name);

/* Fails, naming both ids, if `build_id` is not empty and is not the file's. */
MUST_CHECK struct error *binary_check(const Binary *binary, struct bytes build_id);

/* Adds the file as the image `name`, and maps its code for all time with the first segment at `base`. */
void binary_load(const Binary *binary, struct import *import, const char *name, int32_t pid, uint64_t base);
