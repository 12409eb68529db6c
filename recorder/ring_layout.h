/* The names in a ring's folder. docs/ring.md is the specification. */
#pragma once

#include "bundle/content.h"

#define RING_SOCKET "control"
#define RING_CODE_FOLDER "code"
#define EPOCH_PREFIX "epoch-"
#define SPAN_PREFIX "span-"
#define RING_FILE_SUFFIX ".zst"

/* Relative to the ring. Free them with g_free(). */
char *epoch_path(uint64_t epoch);
char *epoch_manifest_path(uint64_t epoch);
char *span_path(uint64_t epoch, uint64_t span);
char *content_path(struct content_id id);

/* Within a span. */
char *stream_file_name(enum stream_kind kind, uint32_t lane);
