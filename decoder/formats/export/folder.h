/* The folder of an export, private to the user. The first failure is kept, and later writes are dropped. */
#pragma once

#include "decoder/code/image.h"
#include "decoder/formats/export/elf_wrapper.h"

typedef struct Folder Folder;

/* `path` must be new or empty. */
[[nodiscard]] struct error *folder_create(const char *path, Folder **out);
void folder_free(Folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Folder, folder_free)

/* Absolute. */
const char *folder_path(const Folder *folder);

/* Names are ours, and relative. A file and the folders above it are made on first use. */
void folder_append(Folder *folder, const char *name, struct bytes bytes);
void folder_overwrite(Folder *folder, const char *name, uint64_t offset, struct bytes bytes);

/* Writes bare code as an x86-64 ELF file of this e_type. */
void folder_add_elf(Folder *folder, const char *name, uint16_t type, const struct elf_segment *segments,
		    size_t count);

/* These write a file once, named after the image, and return its name, which the folder keeps. */
const char *folder_add_file(Folder *folder, const struct image *image);
/* A part of the image that lay at `address`, in an ELF file of its own. */
const char *folder_add_wrapped(Folder *folder, const struct image *image, uint64_t offset,
			       uint64_t size_bytes, uint64_t address);

/* Hands over the first failure. */
[[nodiscard]] struct error *folder_finish(Folder *folder);
