/* Where each member lies in a bundle's tar, from one pass over the headers. Names are never used as paths. */
#pragma once

#include "bundle/reader.h"

typedef struct TarIndex TarIndex;

struct tar_extent {
	uint64_t offset;
	uint64_t size_bytes; /* what the file really holds of it */
};

/* Fails if the file is not a tar that starts with a manifest. A damaged header costs only its member. */
MUST_CHECK struct error *tar_index_read(int fd, TarIndex **out);
void tar_index_free(TarIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarIndex, tar_index_free)

struct bytes tar_index_manifest(const TarIndex *index);
/* Empty if there is no such member. */
struct tar_extent tar_index_find(const TarIndex *index, const char *name);
