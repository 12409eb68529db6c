/* Where each member lies in a bundle's tar, from one pass over the headers. Names are never used as paths. */
#pragma once

#include "bundle/reader.h"

typedef struct TarIndex TarIndex;

struct tar_extent {
	uint64_t offset;
	uint64_t size_bytes; /* what the file really holds of it */
};

/* Damaged headers are stepped over, and a file that is no tar has no members. */
[[nodiscard]] struct error *tar_index_read(int fd, TarIndex **out);
void tar_index_free(TarIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarIndex, tar_index_free)

/* Empty if there is no such member. */
struct tar_extent tar_index_find(const TarIndex *index, const char *name);

/*
 * For a member that was not found: where it lies if it follows `before` and only its header is damaged.
 * Empty if another member is there.
 */
struct tar_extent tar_index_infer(const TarIndex *index, struct tar_extent before, uint64_t size_bytes);

/* Checks what no checksum covers: the zeros after each member, and those that end the tar. */
[[nodiscard]] struct error *tar_index_check_padding(const TarIndex *index, int fd);
