#include "recorder/jitdump.h"

#define JITDUMP_MAGIC 0x4a695444
#define HEADER_BYTES 40
#define RECORD_HEADER_BYTES 16
#define FLAG_TSC 1
#define CODE_LOAD 0
#define NAME_MAX_BYTES 1024

static struct error *header_parse(struct jitdump *dump, struct bytes bytes)
{
	struct reader r = reader_over(bytes, "jitdump header");
	uint32_t magic = reader_le32(&r);

	reader_le32(&r); /* the version */

	uint32_t size = reader_le32(&r);

	reader_bytes(&r, 3 * sizeof(uint32_t) + sizeof(uint64_t)); /* the machine, padding, pid and time */
	if (magic != JITDUMP_MAGIC || size < HEADER_BYTES)
		return error_new("it is not a jitdump");
	*dump = (struct jitdump){ size, true, reader_le64(&r) & FLAG_TSC };
	return NULL;
}

static void load_parse(struct bytes body, uint64_t stamp, struct record_sink sink)
{
	struct reader r = reader_over(body, "jitdump load");

	reader_bytes(&r, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* the pid, tid and vma */

	uint64_t start = reader_le64(&r), size = reader_le64(&r);

	reader_le64(&r); /* the index */

	const char *full_name = reader_string(&r);
	g_autofree char *name =
		g_strndup(*full_name ? full_name : "[jit]", MIN(strlen(full_name), NAME_MAX_BYTES) ?: 5);
	struct bytes code = reader_bytes(&r, size);

	if (code.size && size <= RECORD_MAX_CODE_BYTES && start <= INT64_MAX - size)
		sink_put(sink, (struct record){ RECORD_CODE, stamp,
						.code = { .start = start, .name = name, .bytes = code } });
}

struct error *jitdump_parse(struct jitdump *dump, struct bytes bytes, struct record_sink sink)
{
	if (!dump->has_header)
		return bytes.size < HEADER_BYTES ? NULL : header_parse(dump, bytes);
	for (struct reader r = reader_over(bytes, "jitdump"); reader_left(&r) >= RECORD_HEADER_BYTES;) {
		uint32_t kind = reader_le32(&r), size = reader_le32(&r);
		uint64_t stamp = reader_le64(&r);

		if (size < RECORD_HEADER_BYTES)
			return error_new("a record has the impossible size %u", size);

		struct bytes body = reader_bytes(&r, size - RECORD_HEADER_BYTES);

		if (r.overrun_bytes && size <= JITDUMP_MAX_RECORD_BYTES)
			break;
		dump->offset += size;
		if (kind == CODE_LOAD && !r.overrun_bytes)
			load_parse(body, stamp, sink);
	}
	return NULL;
}
