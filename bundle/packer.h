/* Writes a bundle from runs of chunks that already lie in files. One thread per packer. */
#pragma once

#include "bundle/manifest.h"

typedef struct Packer Packer;

/* Copies `description`, without its members. */
Packer *packer_new(const Manifest *description);
void packer_free(Packer *packer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Packer, packer_free)

/*
 * Adds scanned chunks of one stream, in order; `content` names them if they are STREAM_CONTENT. They become
 * one member for as long as none is missing, wherever they lie. `fd` must stay open until the bundle is
 * written.
 */
void packer_add(Packer *packer, int fd, const struct chunk *chunks, size_t count, struct content_id content);

/* Writes the tar in one pass, so `fd` may be a pipe. */
[[nodiscard]] struct error *packer_write(Packer *packer, int fd);

/* Writes it as a pending file, and commits that. */
[[nodiscard]] struct error *packer_save(Packer *packer, const char *path);
