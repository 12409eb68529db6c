/*
 * An open bundle: its manifest and its streams of chunks. Members are indexed when first used, so opening
 * costs little whatever the size. Any thread may call these; all that they return lives as long as the
 * bundle.
 */
#pragma once

#include "bundle/manifest.h"

typedef struct Bundle Bundle;
/* The chunks of one kind and lane, or of one content, numbered from 0 in their order. */
typedef struct Stream Stream;

/* Fails only without a sound manifest. Other damage is noted, and leaves the rest readable. */
[[nodiscard]] struct error *bundle_open(const char *path, Bundle **out);
void bundle_free(Bundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bundle, bundle_free)

const Manifest *bundle_manifest(const Bundle *bundle);
/* What the chunks' offsets refer to. */
int bundle_fd(const Bundle *bundle);

/* NULL if the bundle has no such stream. */
Stream *bundle_stream(const Bundle *bundle, enum stream_kind kind, uint32_t lane);
Stream *bundle_content(const Bundle *bundle, struct content_id id);

/* The damage met so far, a sentence each, sorted. Free it with g_strfreev(). */
char **bundle_damage(Bundle *bundle);
/* Reads every byte, so that bundle_damage() is complete. */
void bundle_check(Bundle *bundle);

/* NULL is an empty stream. */
size_t stream_count(const Stream *stream);
uint64_t stream_raw_bytes(const Stream *stream);

/* Where a header is damaged or cut off, a stand-in covers the time; it cannot be read. */
const struct chunk *stream_chunk(Stream *stream, size_t index);
static inline bool chunk_is_stand_in(const struct chunk *chunk)
{
	return chunk->offset == 0;
}

/* The first chunk that ends at or after `tsc`, or the count. */
size_t stream_find(Stream *stream, uint64_t tsc);

/* Decompresses a chunk into `out`, which holds its raw_bytes. If it cannot, it notes the damage. */
bool stream_read(Stream *stream, size_t index, uint8_t *out);
/* Reads a chunk of records onto an array of struct record. They borrow from the result, which may be NULL. */
GBytes *stream_read_records(Stream *stream, size_t index, GArray *out);
