/* The kernel's code in the form that `perf record --kcore` gives it. */
#include <elf.h>
#include <inttypes.h>

#include "bundle/text.h"
#include "decoder/formats/export/perf_sideband.h"
#include "decoder/formats/kallsyms.h"

#define KALLSYMS_NAME "kcore_dir/kallsyms"
#define PATCH_MAX_BYTES (32U << 10)

struct patch {
	struct elf_segment code;
	uint64_t tsc;
};

struct kcore {
	struct perf_writer *writer;
	GArray *segments; /* struct elf_segment */
	GArray *patches;
	GHashTable *symbol_tables;
	uint64_t text_address;
};

static void write_patch(struct perf_writer *writer, struct elf_segment code, uint64_t tsc)
{
	for (struct reader r = reader_over(code.bytes, "code"); reader_left(&r);) {
		perf_writer_begin(writer, PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL);
		append_le(writer->out, code.address + r.offset, sizeof(code.address));

		struct bytes part = reader_bytes(&r, MIN(reader_left(&r), PATCH_MAX_BYTES));

		append_le(writer->out, 0, sizeof(uint16_t)); /* perf does not use the old bytes */
		append_le(writer->out, part.size, sizeof(uint16_t));
		g_byte_array_append(writer->out, part.data, part.size);
		perf_writer_end(writer, 0, 0, tsc);
	}
}

/* The first code at an address goes into the file, and what replaces it is a patch. */
static bool add_code(const struct kcore *kcore, struct elf_segment code, uint64_t tsc, bool is_mapping)
{
	bool overlaps = false, is_inside = false;

	for (size_t i = 0; i < kcore->segments->len; i++) {
		const struct elf_segment *old = &g_array_index(kcore->segments, struct elf_segment, i);

		if (is_mapping && old->address == code.address && old->bytes.data == code.bytes.data)
			return false; /* a checkpoint says it again */
		overlaps |= code.address - old->address < old->bytes.size ||
			    old->address - code.address < code.bytes.size;
		is_inside |= code.address >= old->address &&
			     code.address - old->address + code.bytes.size <= old->bytes.size;
	}
	if (overlaps)
		g_array_append_vals(kcore->patches, (&(struct patch){ code, tsc }), 1);
	if (!is_inside)
		g_array_append_val(kcore->segments, code);
	return !is_inside;
}

static void add_symbol(const struct kcore *kcore, uint64_t address, const char *name)
{
	g_autofree char *printable = text_printable(name);
	g_autofree char *line = g_strdup_printf("%016" PRIx64 " T %.200s\n", address, printable);

	folder_append(kcore->writer->folder, KALLSYMS_NAME, (struct bytes){ (uint8_t *)line, strlen(line) });
}

static void add_symbol_table(struct kcore *kcore, Content *symbols)
{
	struct bytes text = content_read(symbols, 0, UINT64_MAX);

	folder_append(kcore->writer->folder, KALLSYMS_NAME, text);
	kcore->text_address = kcore->text_address ?: kallsyms_address(text, "_stext");
}

static void take_record(struct kcore *kcore, const struct record *record, const struct image *image,
			uint64_t tsc)
{
	const struct map_record *map = &record->map;

	if (!image || !image->content)
		return;
	if (record->kind == RECORD_MAP)
		add_code(kcore,
			 (struct elf_segment){ map->start,
					       content_read(image->content, map->offset, map->size_bytes) },
			 tsc, true);
	else if (add_code(kcore, (struct elf_segment){ record->code.start, record->code.bytes }, tsc,
			  false) &&
		 *image->name)
		add_symbol(kcore, record->code.start, image->name);
	if (image->symbols && g_hash_table_add(kcore->symbol_tables, image->symbols))
		add_symbol_table(kcore, image->symbols);
}

/* perf reads the kcore_dir when it first looks into this mapping, and takes all others from there. */
static void announce_text(const struct kcore *kcore)
{
	const struct elf_segment *segments = (const struct elf_segment *)kcore->segments->data,
				 *text = segments;

	for (size_t i = 0; i < kcore->segments->len; i++)
		if (kcore->text_address - segments[i].address < segments[i].bytes.size)
			text = &segments[i];
	if (!kcore->text_address)
		add_symbol(kcore, text->address, "_stext");
	perf_sideband_map(kcore->writer,
			  &(struct map_record){ PID_KERNEL, text->address, text->bytes.size, 0, 0 }, 0,
			  "[kernel.kallsyms]");
}

void perf_sideband_write_kernel(struct perf_writer *writer, const Trace *trace, const Usage *usage)
{
	g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(struct elf_segment));
	g_autoptr(GHashTable) symbol_tables = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) patches = g_array_new(FALSE, FALSE, sizeof(struct patch));
	struct kcore kcore = { writer, segments, patches, symbol_tables, 0 };
	for (size_t i = 0; i < trace->state->len; i++) {
		const struct record *record = &g_array_index(trace->state, struct record, i);

		if ((record->kind == RECORD_MAP && record->map.pid == PID_KERNEL) ||
		    (record->kind == RECORD_CODE && record->code.pid == PID_KERNEL))
			take_record(&kcore, record, usage_image_of(usage, record),
				    record->tsc <= trace->manifest->start_tsc ? 0 : record->tsc);
	}
	if (segments->len == 0)
		return;
	announce_text(&kcore);
	for (size_t i = 0; i < patches->len; i++)
		write_patch(writer, g_array_index(patches, struct patch, i).code,
			    g_array_index(patches, struct patch, i).tsc);
	folder_append(writer->folder, "kcore_dir/modules", (struct bytes){});
	folder_add_elf(writer->folder, "kcore_dir/kcore", ET_CORE, (const struct elf_segment *)segments->data,
		       segments->len);
}
