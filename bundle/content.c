#include "bundle/content.h"

#include <xxhash.h>

#include "bundle/file.h"

struct content_id content_id_of(struct bytes bytes)
{
	XXH128_canonical_t hash;
	struct content_id id;

	XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data, bytes.size));
	memcpy(id.bytes, hash.digest, sizeof(id.bytes));
	return id;
}

bool content_id_is_none(struct content_id id)
{
	return memcmp(&id, &(struct content_id){}, sizeof(id)) == 0;
}

void content_id_format(struct content_id id, char out[CONTENT_NAME_BYTES])
{
	for (size_t i = 0; i < sizeof(id.bytes); i++)
		g_snprintf(out + 2 * i, 3, "%02x", id.bytes[i]);
}

bool content_id_parse(const char *text, struct content_id *out)
{
	if (strlen(text) != CONTENT_NAME_BYTES - 1 || text[strspn(text, "0123456789abcdef")])
		return false;
	for (size_t i = 0; i < sizeof(out->bytes); i++)
		out->bytes[i] =
			g_ascii_xdigit_value(text[2 * i]) * 16 + g_ascii_xdigit_value(text[2 * i + 1]);
	return true;
}

struct error *content_write(int fd, struct bytes bytes)
{
	g_autoptr(GByteArray) stored = g_byte_array_new();
	struct reader r = reader_over(bytes, "content");
	struct error *err = NULL;

	for (struct chunk chunk = { .kind = STREAM_CONTENT }; !err && reader_left(&r); chunk.sequence++) {
		g_byte_array_set_size(stored, 0);
		chunk_encode(&chunk, reader_bytes(&r, MIN(reader_left(&r), CONTENT_CHUNK_BYTES)), stored);
		err = file_write_all(fd, (struct bytes){ stored->data, stored->len });
	}
	return err;
}
