/* The tar, the manifest and the chunks. An input of even size has its checksums mended first. */
#include "bundle/bundle.h"

#include <inttypes.h>
#include <xxhash.h>

#include "tools/fuzz/harness.h"

/* From docs/format.md and POSIX. */
enum {
	BLOCK_BYTES = 512,
	TAR_CHECKSUM_AT = 148,
	TAR_CHECKSUM_BYTES = 8,
	TAR_MAGIC_AT = 257,
	STORED_BYTES_AT = 24,
	FRAME_CHECKSUM_AT = 64,
	HEADER_CHECKSUM_AT = 72,
	MANIFEST_DIGITS = 16,
};

static void mend_tar_header(uint8_t *header)
{
	unsigned int sum = 0;

	memset(header + TAR_CHECKSUM_AT, ' ', TAR_CHECKSUM_BYTES);
	for (size_t i = 0; i < BLOCK_BYTES; i++)
		sum += header[i];
	g_snprintf((char *)header + TAR_CHECKSUM_AT, TAR_CHECKSUM_BYTES - 1, "%06o", sum);
}

static void mend_manifest(char *text, size_t room)
{
	static const char key[] = "\"checksum\":\t\"";
	size_t size = strnlen(text, room);
	char *place = memmem(text, size, key, strlen(key));
	char digits[MANIFEST_DIGITS + 1];

	if (!place || (size_t)(text + size - place) < strlen(key) + MANIFEST_DIGITS)
		return;
	memset(place + strlen(key), '0', MANIFEST_DIGITS);
	g_snprintf(digits, sizeof(digits), "%016" PRIx64, (uint64_t)XXH3_64bits(text, size));
	memcpy(place + strlen(key), digits, MANIFEST_DIGITS);
}

static void mend_chunk(uint8_t *header, size_t room)
{
	size_t stored = MIN(load_le32(header + STORED_BYTES_AT), room - CHUNK_HEADER_BYTES);

	memcpy(header + FRAME_CHECKSUM_AT, to_le64(XXH3_64bits(header + CHUNK_HEADER_BYTES, stored)).bytes,
	       sizeof(le64));
	memcpy(header + HEADER_CHECKSUM_AT, to_le64(XXH3_64bits(header, HEADER_CHECKSUM_AT)).bytes,
	       sizeof(le64));
}

static void mend(uint8_t *data, size_t size)
{
	static const char chunk_magic[] = "\x56\x2a\x4d\x18";
	uint8_t *end = data + size;

	for (uint8_t *at = data; end - at >= BLOCK_BYTES; at += BLOCK_BYTES) {
		if (memcmp(at + TAR_MAGIC_AT, "ustar", strlen("ustar")) == 0)
			mend_tar_header(at);
		else if (*at == '{')
			mend_manifest((char *)at, end - at);
	}
	for (uint8_t *at = data;
	     (at = memmem(at, end - at, chunk_magic, strlen(chunk_magic))) && end - at >= CHUNK_HEADER_BYTES;
	     at += CHUNK_HEADER_BYTES)
		mend_chunk(at, end - at);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree uint8_t *copy = g_memdup2(data, size);
	g_autoptr(Bundle) bundle = NULL;

	if (size && size % 2 == 0)
		mend(copy, size);

	AUTO_MEMORY_FILE file = memory_file_of((struct bytes){ copy, size });

	error_free(bundle_open(file.path, &bundle));
	if (!bundle)
		return 0;
	for (enum stream_kind kind = 0; kind < STREAM_KINDS; kind++)
		stream_find(bundle_stream(bundle, kind, 0), bundle_manifest(bundle)->end_tsc);
	bundle_check(bundle);
	g_strfreev(bundle_damage(bundle));
	return 0;
}
