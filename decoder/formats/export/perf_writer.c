#include "decoder/formats/export/perf_writer.h"

#define DATA_NAME "data"
#define FLUSH_BYTES (1U << 20)
#define PMU_TYPE 8
#define EVENT_ID 1
#define SAMPLE_TYPE \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
/* perf refuses attributes that are larger than it knows. */
#define ATTR_WORDS (PERF_ATTR_SIZE_VER5 / 8)
#define SECTION_WORDS 2
#define ID_OFFSET (PERF_FILE_HEADER_BYTES + 8 * (ATTR_WORDS + SECTION_WORDS))
#define DATA_OFFSET (ID_OFFSET + 8)

static void append_words(GByteArray *out, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		append_le(out, words[i], sizeof(*words));
}

static void append_header(GByteArray *out, const Manifest *manifest, uint64_t data_bytes)
{
	const uint64_t entry_bytes = ID_OFFSET - PERF_FILE_HEADER_BYTES;
	const uint64_t header[PERF_FILE_HEADER_BYTES / 8] = { load_le64(PERF_MAGIC),
							      PERF_FILE_HEADER_BYTES,
							      entry_bytes,
							      PERF_FILE_HEADER_BYTES,
							      entry_bytes,
							      DATA_OFFSET,
							      data_bytes };
	const uint64_t attr[ATTR_WORDS] = {
		(uint64_t)PERF_ATTR_SIZE_VER5 << 32 | PMU_TYPE,
		PT_CONFIG_BRANCH | PT_CONFIG_NORETCOMP | (manifest->timed ? PT_CONFIG_TSC : 0),
		1, /* sample_period */
		SAMPLE_TYPE,
		0, /* read_format */
		PERF_ATTR_SAMPLE_ID_ALL | (manifest->traces_kernel ? 0 : PERF_ATTR_EXCLUDE_KERNEL),
	};

	append_words(out, header, G_N_ELEMENTS(header));
	append_words(out, attr, G_N_ELEMENTS(attr));
	append_words(out, (uint64_t[]){ ID_OFFSET, sizeof(uint64_t), EVENT_ID }, SECTION_WORDS + 1);
}

static void flush(struct perf_writer *writer)
{
	folder_append(writer->folder, DATA_NAME, (struct bytes){ writer->out->data, writer->out->len });
	writer->written_bytes += writer->out->len;
	g_byte_array_set_size(writer->out, 0);
}

void perf_writer_begin(struct perf_writer *writer, uint32_t type, uint16_t misc)
{
	if (writer->out->len >= FLUSH_BYTES)
		flush(writer);
	writer->record_offset = writer->out->len;
	append_le(writer->out, (uint64_t)misc << 32 | type, PERF_RECORD_HEADER_BYTES);
}

static void set_size(struct perf_writer *writer)
{
	le16 size = to_le16(writer->out->len - writer->record_offset);

	memcpy(writer->out->data + writer->record_offset + offsetof(struct perf_event_header, size),
	       size.bytes, sizeof(size));
}

void perf_writer_text(struct perf_writer *writer, const char *text)
{
	g_byte_array_append(writer->out, (const uint8_t *)text, strnlen(text, PATH_MAX - 1));
	append_le(writer->out, 0, 1);
}

void perf_writer_end(struct perf_writer *writer, int32_t pid, int32_t tid, uint64_t tsc)
{
	const uint64_t sample_id[] = { (uint64_t)tid << 32 | (uint32_t)pid,
				       tsc ? tsc_to_perf_ns(&writer->manifest->tsc, tsc) : 0, 0, EVENT_ID };

	append_padding(writer->out);
	append_words(writer->out, sample_id, G_N_ELEMENTS(sample_id));
	set_size(writer);
}

struct perf_writer perf_writer_start(Folder *folder, const Manifest *manifest)
{
	struct perf_writer writer = { folder, manifest, g_byte_array_new(), 0, 0 };
	const uint64_t info[PT_INFO_WORDS] = {
		[PT_INFO_PMU_TYPE] = PMU_TYPE,
		[PT_INFO_TIME_SHIFT] = manifest->tsc.time_shift,
		[PT_INFO_TIME_MULT] = manifest->tsc.time_mult,
		[PT_INFO_TIME_ZERO] = manifest->tsc.time_zero,
		[PT_INFO_HAS_TIME_ZERO] = true,
		[PT_INFO_TSC_MASK] = PT_CONFIG_TSC,
		[PT_INFO_NORETCOMP_MASK] = PT_CONFIG_NORETCOMP,
		[PT_INFO_PER_CPU] = !manifest->per_thread, /* or perf would not show the CPU */
		[PT_INFO_MTC_MASK] = PT_CONFIG_MTC,
		[PT_INFO_MTC_PERIOD_MASK] = 15ULL << PT_CONFIG_MTC_PERIOD_SHIFT,
		[PT_INFO_CYC_MASK] = PT_CONFIG_CYC,
	};

	append_header(writer.out, manifest, 0);
	perf_writer_begin(&writer, PERF_TOOL_AUXTRACE_INFO, 0);
	append_le(writer.out, PERF_AUXTRACE_INTEL_PT, sizeof(uint64_t));
	append_words(writer.out, info, G_N_ELEMENTS(info));
	set_size(&writer);
	return writer;
}

void perf_writer_trace(struct perf_writer *writer, struct perf_queue *queue, GByteArray *trace, uint64_t tsc)
{
	append_padding(trace);

	/* perf ignores a piece whose time is 0. */
	const uint64_t fields[] = { trace->len, queue->offset, MAX(tsc, 1),
				    (uint64_t)queue->tid << 32 | queue->index, queue->cpu };

	perf_writer_begin(writer, PERF_TOOL_AUXTRACE, 0);
	append_words(writer->out, fields, G_N_ELEMENTS(fields));
	set_size(writer);
	g_byte_array_append(writer->out, trace->data, trace->len);
	queue->offset += trace->len;
	g_byte_array_set_size(trace, 0);
}

void perf_writer_finish(struct perf_writer *writer)
{
	flush(writer);
	append_header(writer->out, writer->manifest, writer->written_bytes - DATA_OFFSET);
	folder_overwrite(writer->folder, DATA_NAME, 0, (struct bytes){ writer->out->data, writer->out->len });
	g_byte_array_unref(writer->out);
}
