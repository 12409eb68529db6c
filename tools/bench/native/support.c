#include "tools/bench/native/support.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>

void exit_on_error(struct error *err)
{
	if (!err)
		return;
	error_report(err, program_invocation_short_name);
	exit(1);
}

double cpu_seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

GByteArray *read_chunks(Stream *stream, size_t first, size_t end)
{
	GByteArray *bytes = g_byte_array_new();

	for (size_t i = first; i < end; i++) {
		guint offset = bytes->len;

		g_byte_array_set_size(bytes, offset + stream_chunk(stream, i)->raw_bytes);
		if (!stream_read(stream, i, bytes->data + offset))
			errx(1, "the bundle is damaged");
	}
	return bytes;
}

static int compare_times(const void *first, const void *second)
{
	const struct record *a = first, *b = second;

	return (a->tsc > b->tsc) - (a->tsc < b->tsc);
}

GArray *read_records(Stream *stream)
{
	GArray *records = g_array_new(false, false, sizeof(struct record));

	for (size_t i = 0; i < stream_count(stream); i++)
		stream_read_records(stream, i, records);
	g_array_sort(records, compare_times);
	return records;
}
