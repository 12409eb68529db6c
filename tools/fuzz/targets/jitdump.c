/* A jitdump, read as the recorder does while it grows: in two parts. */
#include "recorder/jitdump.h"

#include "tools/fuzz/harness.h"

static void encode(void *records, const struct record *record)
{
	record_encode(record, records);
}

static bool read_up_to(struct jitdump *dump, struct bytes file, GByteArray *records)
{
	for (uint64_t before = UINT64_MAX; dump->offset != before && dump->offset < file.size;) {
		before = dump->offset;

		struct error *err =
			jitdump_parse(dump, (struct bytes){ file.data + before, file.size - before },
				      (struct record_sink){ encode, records });

		if (err) {
			error_free(err);
			return false;
		}
	}
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GByteArray) stored = g_byte_array_new();
	g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));
	struct jitdump dump = {};

	if (read_up_to(&dump, (struct bytes){ data, size / 2 }, stored))
		read_up_to(&dump, (struct bytes){ data, size }, stored);
	must(records_decode((struct bytes){ stored->data, stored->len }, records));
	return 0;
}
