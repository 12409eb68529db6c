#include "decoder/formats/import/perf_file.h"

#include <zstd.h>

#define SECTION_BYTES 16
/* Above the largest record, so that each round makes progress. */
#define INFLATED_BYTES (256U << 10)
/* An event has an id for each CPU and thread that it was opened on. */
#define MAX_EVENT_IDS (4U << 20)

struct PerfFile {
	Input *input;
	const struct perf_visitor *visitor;
	GArray *attrs;
	GHashTable *attr_by_id; /* indexes */
	size_t id_count;
	ZSTD_DStream *inflater;
	ZSTD_outBuffer inflated;
	bool cut_short;
};

PerfFile *perf_file_new(Input *input)
{
	PerfFile *file = g_new(PerfFile, 1);

	*file = (PerfFile){
		.input = input,
		.attrs = g_array_new(FALSE, FALSE, sizeof(struct perf_attr)),
		.attr_by_id = g_hash_table_new(NULL, NULL),
		.inflater = ZSTD_createDStream(),
		.inflated = { g_malloc(INFLATED_BYTES), INFLATED_BYTES, 0 },
	};
	return file;
}

void perf_file_free(PerfFile *file)
{
	if (!file)
		return;
	g_array_unref(file->attrs);
	g_hash_table_unref(file->attr_by_id);
	ZSTD_freeDStream(file->inflater);
	g_free(file->inflated.dst);
	g_free(file);
}

/* Reads an offset and a size, and gives as much of that as the file holds. */
static struct bytes section_read(PerfFile *file, struct reader *r)
{
	struct reader whole = reader_over(input_bytes(file->input), "section");

	reader_bytes(&whole, reader_le64(r));

	uint64_t size = reader_le64(r);

	file->cut_short |= size > reader_left(&whole) || r->overrun_bytes;
	return reader_bytes(&whole, MIN(size, reader_left(&whole)));
}

static struct error *attr_add(PerfFile *file, struct bytes stored, struct bytes ids)
{
	struct reader r = reader_over(stored, "event attributes");
	struct perf_attr attr = { .type = reader_le32(&r) };

	reader_le32(&r); /* size */
	attr.config = reader_le64(&r);
	reader_le64(&r); /* sample_period */
	attr.sample_type = reader_le64(&r);
	reader_le64(&r); /* read_format */
	attr.flags = reader_le64(&r);
	file->id_count += 1 + ids.size / sizeof(uint64_t);
	if (file->id_count > MAX_EVENT_IDS)
		return error_new("it is above the limit of %u event ids", MAX_EVENT_IDS);
	for (struct reader list = reader_over(ids, "event ids"); reader_left(&list) >= sizeof(uint64_t);)
		g_hash_table_insert(file->attr_by_id, GSIZE_TO_POINTER(reader_le64(&list)),
				    GUINT_TO_POINTER(file->attrs->len));
	g_array_append_val(file->attrs, attr);
	return reader_finish(&r);
}

static struct error *take_attr(PerfFile *file, struct bytes body)
{
	struct reader r = reader_over(body, "event attributes");
	struct reader ahead = r;

	reader_le32(&ahead); /* type */

	struct bytes stored = reader_bytes(&r, reader_le32(&ahead));

	return reader_finish(&r) ?: attr_add(file, stored, reader_bytes(&r, reader_left(&r)));
}

static struct error *take_inflated(PerfFile *file)
{
	struct reader r = reader_over((struct bytes){ file->inflated.dst, file->inflated.pos }, "records");
	struct error *err = NULL;

	for (struct perf_event event; !err && perf_event_read(&r, &event);)
		err = file->visitor->record(file->visitor->context, &event);
	if (!err && reader_left(&r) > UINT16_MAX)
		return error_new("a compressed record is damaged");
	file->inflated.pos = reader_left(&r);
	memmove(file->inflated.dst, r.bytes.data + r.offset, file->inflated.pos);
	return err;
}

/* All the payloads are one zstd stream, and a record can span two of them. */
static struct error *take_compressed(PerfFile *file, struct bytes payload)
{
	ZSTD_inBuffer in = { payload.data, payload.size, 0 };
	struct error *err = NULL;

	for (bool filled = false; !err && (filled || in.pos < in.size);) {
		size_t result = ZSTD_decompressStream(file->inflater, &file->inflated, &in);

		if (ZSTD_isError(result))
			return error_new("its records do not decompress: %s", ZSTD_getErrorName(result));
		filled = file->inflated.pos == file->inflated.size;
		err = take_inflated(file);
	}
	return err;
}

/* Some records are followed by bytes that their size does not count. */
static struct bytes uncounted_bytes(PerfFile *file, struct reader *records, uint64_t size)
{
	file->cut_short |= size > reader_left(records);
	return reader_bytes(records, MIN(size, reader_left(records)));
}

static struct error *take_record(PerfFile *file, struct perf_event *event, struct reader *records)
{
	const struct perf_visitor *visitor = file->visitor;
	struct reader r = reader_over(event->body, "record");
	uint64_t first_word = reader_le64(&r);

	switch (event->type) {
	case PERF_TOOL_ATTR:
		return take_attr(file, event->body);
	case PERF_TOOL_TRACING_DATA:
		uncounted_bytes(file, records,
				event->body.size < sizeof(uint32_t) ? 0 : load_le32(event->body.data));
		return NULL;
	case PERF_TOOL_AUXTRACE:
		return visitor->trace(visitor->context, event, uncounted_bytes(file, records, first_word));
	case PERF_TOOL_FEATURE:
		visitor->feature(visitor->context, (uint8_t)first_word, reader_bytes(&r, reader_left(&r)));
		return NULL;
	case PERF_TOOL_COMPRESSED:
		return take_compressed(file, event->body);
	case PERF_TOOL_COMPRESSED2:
		return take_compressed(file, reader_bytes(&r, first_word)) ?: reader_finish(&r);
	default:
		return visitor->record(visitor->context, event);
	}
}

static struct error *take_records(PerfFile *file, struct bytes records)
{
	struct reader r = reader_over(records, "records");
	size_t offset = 0;

	for (struct perf_event event; perf_event_read(&r, &event); offset = r.offset) {
		struct error *err = take_record(file, &event, &r);

		if (err)
			return error_context(err, "the record at offset %zu",
					     (size_t)(records.data - input_bytes(file->input).data) + offset);
		input_consume(file->input, r.offset - offset);
	}
	file->cut_short |= reader_left(&r) > 0;
	return NULL;
}

static struct error *take_attrs(PerfFile *file, struct bytes section, uint64_t entry_bytes)
{
	struct reader r = reader_over(section, "event attributes");
	struct error *err = entry_bytes < SECTION_BYTES ? error_new("its header is damaged") : NULL;

	while (!err && reader_left(&r)) {
		struct bytes stored = reader_bytes(&r, entry_bytes - SECTION_BYTES);

		err = attr_add(file, stored, section_read(file, &r));
	}
	return err ?: reader_finish(&r);
}

static void take_features(PerfFile *file, struct reader *bitmap, struct reader *table)
{
	for (unsigned int word = 0; word < PERF_FEATURE_WORDS; word++)
		for (uint64_t bits = reader_le64(bitmap); bits; bits &= bits - 1)
			file->visitor->feature(file->visitor->context, word * 64 + __builtin_ctzll(bits),
					       section_read(file, table));
}

struct error *perf_file_read(PerfFile *file, const struct perf_visitor *visitor)
{
	struct reader r = reader_over(input_bytes(file->input), "header");
	struct reader after_data = r;

	file->visitor = visitor;
	reader_bytes(&r, strlen(PERF_MAGIC));
	if (reader_le64(&r) == PERF_PIPE_HEADER_BYTES)
		return take_records(file, reader_bytes(&r, reader_left(&r)));

	uint64_t entry_bytes = reader_le64(&r);
	struct bytes attrs = section_read(file, &r);
	struct bytes data = section_read(file, &r);

	reader_bytes(&r, SECTION_BYTES);

	struct error *err = reader_finish(&r) ?: take_attrs(file, attrs, entry_bytes);

	if (err || !data.data)
		return err ?: error_new("it is cut short before its first record");
	reader_bytes(&after_data, data.data - r.bytes.data + data.size);
	if (data.size) {
		take_features(file, &r, &after_data);
		return take_records(file, data);
	}
	/* perf fills in the size when it finishes, and was killed before that. */
	file->cut_short = true;
	return take_records(file, reader_bytes(&after_data, reader_left(&after_data)));
}

bool perf_file_is_cut_short(const PerfFile *file)
{
	return file->cut_short;
}

const struct perf_attr *perf_file_attr(const PerfFile *file, uint64_t pmu_type)
{
	for (size_t i = 0; i < file->attrs->len; i++)
		if (g_array_index(file->attrs, struct perf_attr, i).type == pmu_type)
			return &g_array_index(file->attrs, struct perf_attr, i);
	return NULL;
}

uint64_t perf_file_sample_type(const PerfFile *file, const struct perf_event *event)
{
	if (file->attrs->len == 0 || event->body.size < sizeof(uint64_t))
		return 0;

	const struct perf_attr *attr = &g_array_index(file->attrs, struct perf_attr, 0);

	/* Where events differ, perf ends each record in its id. Those that it makes up have the id 0. */
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER) {
		uint64_t id = load_le64(event->body.data + event->body.size - sizeof(uint64_t));

		attr += GPOINTER_TO_UINT(g_hash_table_lookup(file->attr_by_id, GSIZE_TO_POINTER(id)));
	}
	return attr->flags & PERF_ATTR_SAMPLE_ID_ALL ? attr->sample_type : 0;
}
