/* Whole reads and writes on descriptors, and files that appear only once they are complete. */
#pragma once

#include "bundle/reader.h"

/* Fails unless all `size` bytes are there. */
[[nodiscard]] struct error *file_read_at(int fd, uint64_t offset, size_t size, void *out);
[[nodiscard]] struct error *file_write_all(int fd, struct bytes bytes);

/* A file of mode 0600 under a temporary name. Freeing it before the commit removes it. */
typedef struct PendingFile PendingFile;

[[nodiscard]] struct error *pending_file_open(const char *path, PendingFile **out);
int pending_file_fd(const PendingFile *file);
/* Syncs the file, renames it and syncs its folder. */
[[nodiscard]] struct error *pending_file_commit(PendingFile *file);
void pending_file_free(PendingFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PendingFile, pending_file_free)
