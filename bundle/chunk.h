/*
 * A chunk is a header in a zstd skippable frame, then one zstd frame. Ring files and the members of a
 * bundle are runs of chunks, so `zstd -dc` gives their raw contents. docs/format.md is the specification.
 */
#pragma once

#include "bundle/gap.h"
#include "bundle/reader.h"

#define FORMAT_VERSION 1
#define CHUNK_HEADER_BYTES 80
/* Writers close a chunk once it reaches the target; readers refuse one above the limit. */
#define CHUNK_TARGET_BYTES (256U << 10)
#define CHUNK_MAX_BYTES (8U << 20)
/* A decoder keeps one chunk of the schedule for each CPU, and reads it whole for one switch. */
#define SCHEDULE_CHUNK_TARGET_BYTES (32U << 10)

/* A lane is a CPU, or one thread of a per-thread import. */
enum stream_kind {
	STREAM_STATE = 0, /* records: tasks, mappings, code, clocks, signals. Lane 0 only */
	STREAM_SCHEDULE = 1, /* records: one lane's switches and wakeups, in time order */
	STREAM_CONTENT = 2, /* the bytes of one file or piece of memory */
	STREAM_PT = 3, /* one lane's packets */
	STREAM_KINDS
};

enum chunk_flag {
	/* PT that does not start at a PSB. It goes on from the chunk before, and ends at the next PSB or
	 * sooner. */
	CHUNK_CONTINUES = 1 << 0,
	/* PT that ends at a PSB with an address: `next_ip`, at `last_tsc`. */
	CHUNK_HAS_NEXT_IP = 1 << 1,
	CHUNK_KNOWN_FLAGS = CHUNK_CONTINUES | CHUNK_HAS_NEXT_IP,
};

struct chunk {
	enum stream_kind kind;
	uint32_t lane;
	uint32_t flags;
	uint64_t sequence; /* counts a stream's chunks from 0 */
	/* The time that the chunk answers for. A chunk of records says that there are no others up to
	 * last_tsc. */
	uint64_t first_tsc;
	uint64_t last_tsc;
	uint64_t next_ip;
	enum gap_cause gap; /* why there is no PT between the chunk before and first_tsc */
	uint32_t skipped_bytes; /* PT thrown away in that gap, on the way to a PSB */
	/* Set by chunk_encode(). */
	uint32_t raw_bytes;
	uint32_t stored_bytes; /* of the zstd frame */
	uint64_t checksum; /* of the zstd frame */
	/* Set by chunk_scan(). */
	uint64_t offset; /* of the header in its file */
};

static inline uint64_t chunk_end_offset(const struct chunk *chunk)
{
	return chunk->offset + CHUNK_HEADER_BYTES + chunk->stored_bytes;
}

/* Appends the header and `raw`, compressed, to `out`. `raw` is at most CHUNK_MAX_BYTES. Any thread. */
void chunk_encode(struct chunk *chunk, struct bytes raw, GByteArray *out);

/* Writes the header again, for a caller that changed its fields but not its frame. */
void chunk_encode_header(const struct chunk *chunk, uint8_t out[CHUNK_HEADER_BYTES]);

/*
 * The whole chunks with sound headers in a range of a file, as an array of struct chunk. Damage is stepped
 * over and a torn tail is left out: both show as offsets that do not join up.
 */
GArray *chunk_scan(int fd, uint64_t offset, uint64_t size_bytes);

/* Checks a scanned chunk's frame and decompresses it into `out`, which holds raw_bytes. Any thread. */
[[nodiscard]] struct error *chunk_read(int fd, const struct chunk *chunk, uint8_t *out);

/* Folds a chunk into the checksum of the member that holds it, which starts at 0. */
uint64_t chunk_fold_checksum(const struct chunk *chunk, uint64_t member_checksum);
