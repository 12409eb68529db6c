/* Code and symbol tables are stored once per content, under the hash of their bytes. */
#pragma once

#include "bundle/chunk.h"

/* Every chunk of a content but its last holds exactly this much, so any part can be read alone. */
#define CONTENT_CHUNK_BYTES (256U << 10)
#define CONTENT_MAX_BYTES (4ULL << 30)
#define CONTENT_NAME_BYTES 33

/* XXH3-128, high byte first. All zeros means "none". */
struct content_id {
	uint8_t bytes[16];
};

struct content_id content_id_of(struct bytes bytes);
bool content_id_is_none(struct content_id id);
/* 32 hex digits and a NUL. */
void content_id_format(struct content_id id, char out[CONTENT_NAME_BYTES]);
bool content_id_parse(const char *text, struct content_id *out);

/* Writes `bytes` as a run of chunks. */
[[nodiscard]] struct error *content_write(int fd, struct bytes bytes);
