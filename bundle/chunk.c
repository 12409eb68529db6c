#include "bundle/chunk.h"

#include <assert.h>
#include <xxhash.h>
#include <zstd.h>

#include "bundle/file.h"

#define CHUNK_MAGIC 0x184d2a56
#define SKIPPABLE_PREFIX_BYTES 8
#define COMPRESSION_LEVEL 1
/* Half of the level's own table. Each chunk must warm it up anew: this saves a tenth of the time for 3% of
 * size. */
#define PT_HASH_LOG 13
#define SEARCH_WINDOW_BYTES (64U << 10)

struct chunk_header {
	le32 magic;
	le32 frame_bytes;
	le16 version;
	uint8_t kind;
	uint8_t gap;
	le32 flags; /* the low half is required of a reader, the high half is optional */
	le32 lane;
	le32 raw_bytes;
	le32 stored_bytes;
	le32 skipped_bytes;
	le64 sequence;
	le64 first_tsc;
	le64 last_tsc;
	le64 next_ip;
	le64 frame_checksum;
	le64 header_checksum;
};
static_assert(sizeof(struct chunk_header) == CHUNK_HEADER_BYTES, "on-disk layout");
static_assert(offsetof(struct chunk_header, sequence) == 32, "on-disk layout");

/* zstd contexts are costly to make, so each thread keeps its own. */
struct codec {
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
	GByteArray *frame;
};

static void codec_free(void *data)
{
	struct codec *codec = data;

	ZSTD_freeCCtx(codec->compressor);
	ZSTD_freeDCtx(codec->decompressor);
	g_byte_array_unref(codec->frame);
	g_free(codec);
}

static struct codec *thread_codec(void)
{
	static GPrivate key = G_PRIVATE_INIT(codec_free);
	struct codec *codec = g_private_get(&key);

	if (codec)
		return codec;
	codec = g_new(struct codec, 1);
	*codec = (struct codec){ ZSTD_createCCtx(), ZSTD_createDCtx(), g_byte_array_new() };
	g_private_set(&key, codec);
	return codec;
}

static uint64_t header_checksum(const struct chunk_header *header)
{
	return XXH3_64bits(header, offsetof(struct chunk_header, header_checksum));
}

void chunk_encode_header(const struct chunk *chunk, uint8_t out[CHUNK_HEADER_BYTES])
{
	struct chunk_header header = {
		.magic = to_le32(CHUNK_MAGIC),
		.frame_bytes = to_le32(CHUNK_HEADER_BYTES - SKIPPABLE_PREFIX_BYTES),
		.version = to_le16(FORMAT_VERSION),
		.kind = chunk->kind,
		.gap = chunk->gap,
		.flags = to_le32(chunk->flags),
		.lane = to_le32(chunk->lane),
		.raw_bytes = to_le32(chunk->raw_bytes),
		.stored_bytes = to_le32(chunk->stored_bytes),
		.skipped_bytes = to_le32(chunk->skipped_bytes),
		.sequence = to_le64(chunk->sequence),
		.first_tsc = to_le64(chunk->first_tsc),
		.last_tsc = to_le64(chunk->last_tsc),
		.next_ip = to_le64(chunk->next_ip),
		.frame_checksum = to_le64(chunk->checksum),
	};

	header.header_checksum = to_le64(header_checksum(&header));
	memcpy(out, &header, sizeof(header));
}

static ZSTD_CCtx *compressor_for(enum stream_kind kind)
{
	ZSTD_CCtx *compressor = thread_codec()->compressor;

	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, kind == STREAM_PT ? PT_HASH_LOG : 0);
	return compressor;
}

void chunk_encode(struct chunk *chunk, struct bytes raw, GByteArray *out)
{
	size_t start = out->len, room = ZSTD_compressBound(raw.size);

	assert(raw.size <= CHUNK_MAX_BYTES);
	g_byte_array_set_size(out, start + CHUNK_HEADER_BYTES + room);

	uint8_t *frame = out->data + start + CHUNK_HEADER_BYTES;
	size_t stored = ZSTD_compress2(compressor_for(chunk->kind), frame, room, raw.data, raw.size);

	if (ZSTD_isError(stored))
		g_error("zstd: %s",
			ZSTD_getErrorName(stored)); /* with this much room, only memory can run out */
	chunk->raw_bytes = raw.size;
	chunk->stored_bytes = stored;
	chunk->checksum = XXH3_64bits(frame, stored);
	chunk_encode_header(chunk, out->data + start);
	g_byte_array_set_size(out, start + CHUNK_HEADER_BYTES + stored);
}

static bool header_decode(const uint8_t *bytes, uint64_t offset, struct chunk *out)
{
	struct chunk_header header;

	memcpy(&header, bytes, sizeof(header));
	if (from_le32(header.magic) != CHUNK_MAGIC ||
	    from_le64(header.header_checksum) != header_checksum(&header))
		return false;
	*out = (struct chunk){
		.kind = header.kind,
		.gap = header.gap,
		.flags = from_le32(header.flags),
		.lane = from_le32(header.lane),
		.raw_bytes = from_le32(header.raw_bytes),
		.stored_bytes = from_le32(header.stored_bytes),
		.skipped_bytes = from_le32(header.skipped_bytes),
		.sequence = from_le64(header.sequence),
		.first_tsc = from_le64(header.first_tsc),
		.last_tsc = from_le64(header.last_tsc),
		.next_ip = from_le64(header.next_ip),
		.checksum = from_le64(header.frame_checksum),
		.offset = offset,
	};
	return from_le16(header.version) == FORMAT_VERSION && header.kind < STREAM_KINDS &&
	       header.gap < GAP_CAUSES && !(out->flags & UINT16_MAX & ~CHUNK_KNOWN_FLAGS) &&
	       out->raw_bytes <= CHUNK_MAX_BYTES &&
	       out->stored_bytes <= ZSTD_compressBound(CHUNK_MAX_BYTES) && out->first_tsc <= out->last_tsc;
}

/* Finds the first sound header from `offset` on. It is nearly always right there, so the first read is small.
 */
static bool header_find(int fd, uint64_t offset, uint64_t end, struct chunk *out)
{
	uint8_t window[SEARCH_WINDOW_BYTES];

	for (size_t size = CHUNK_HEADER_BYTES; offset + CHUNK_HEADER_BYTES <= end; size = sizeof(window)) {
		size = MIN(size, end - offset);

		struct error *err = file_read_at(fd, offset, size, window);
		size_t starts = size - CHUNK_HEADER_BYTES + 1;

		for (size_t i = 0; !err && i < starts; i++)
			if (header_decode(window + i, offset + i, out) && chunk_end_offset(out) <= end)
				return true;
		error_free(err); /* an unreadable block is damage like any other */
		offset += starts;
	}
	return false;
}

GArray *chunk_scan(int fd, uint64_t offset, uint64_t size_bytes)
{
	GArray *chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk));
	uint64_t end = offset + size_bytes;

	for (struct chunk chunk; header_find(fd, offset, end, &chunk); offset = chunk_end_offset(&chunk))
		g_array_append_val(chunks, chunk);
	return chunks;
}

struct error *chunk_read(int fd, const struct chunk *chunk, uint8_t *out)
{
	struct codec *codec = thread_codec();
	GByteArray *frame = g_byte_array_set_size(codec->frame, chunk->stored_bytes);
	struct error *err = file_read_at(fd, chunk->offset + CHUNK_HEADER_BYTES, frame->len, frame->data);

	if (err)
		return err;
	if (XXH3_64bits(frame->data, frame->len) != chunk->checksum)
		return error_new("its checksum is wrong");

	size_t size =
		ZSTD_decompressDCtx(codec->decompressor, out, chunk->raw_bytes, frame->data, frame->len);

	if (ZSTD_isError(size))
		return error_new("it does not decompress: %s", ZSTD_getErrorName(size));
	if (size != chunk->raw_bytes)
		return error_new("it holds %zu bytes and its header says %u", size, chunk->raw_bytes);
	return NULL;
}

uint64_t chunk_fold_checksum(const struct chunk *chunk, uint64_t member_checksum)
{
	uint8_t header[CHUNK_HEADER_BYTES];

	chunk_encode_header(chunk, header);
	return XXH3_64bits_withSeed(header, sizeof(header), member_checksum);
}
