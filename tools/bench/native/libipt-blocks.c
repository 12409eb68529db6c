/*
 * The peer: libipt's block decoder on a bundle's trace, given every advantage. Its section and block caches
 * are on, decompression is not timed, and it tells no threads apart. So all processes share one image, which
 * is sound as long as those that ran have no code at the same address.
 */
#include <err.h>
#include <intel-pt.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bundle/bundle.h"
#include "tools/bench/native/support.h"

/* The time is read this seldom so that it costs libipt nothing. */
enum {
	BLOCKS_PER_STRETCH = 128
};

struct code {
	const Bundle *bundle;
	GArray *records;
	GHashTable *files_by_image;
	struct pt_image_section_cache *cache;
	struct pt_image *image;
};

struct totals {
	uint64_t instructions;
	uint64_t errors;
	double cpu_seconds;
};

/* libipt takes code only from files. Returns a descriptor that stays open. */
static int file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("code", 0);

	if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
		err(1, "cannot store code");
	return fd;
}

static void add_section(struct code *code, int fd, uint64_t offset, uint64_t size, uint64_t address)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	int section = pt_iscache_add_file(code->cache, path, offset, size, address);

	if (section > 0)
		pt_image_add_cached(code->image, code->cache, section, NULL);
}

static void add_image(struct code *code, const struct image_record *image)
{
	Stream *content = bundle_content(code->bundle, image->content);

	if (!content)
		return;

	g_autoptr(GByteArray) bytes = read_chunks(content, 0, stream_count(content));

	g_hash_table_insert(code->files_by_image, (void *)&image->id,
			    GINT_TO_POINTER(file_of(bytes->data, bytes->len)));
}

static void add_mapping(struct code *code, const struct map_record *map)
{
	void *fd = g_hash_table_lookup(code->files_by_image, &map->image);

	if (fd)
		add_section(code, GPOINTER_TO_INT(fd), map->offset, map->size_bytes, map->start);
}

/* A section of its own would split the text, and libipt pays for each change of section. */
static bool patch_in_place(struct code *code, const struct code_record *patch)
{
	for (guint i = 0; i < code->records->len; i++) {
		const struct record *record = &g_array_index(code->records, struct record, i);
		const struct map_record *map = &record->map;

		if (record->kind != RECORD_MAP || map->pid != PID_KERNEL ||
		    patch->start - map->start >= map->size_bytes)
			continue;

		void *fd = g_hash_table_lookup(code->files_by_image, &map->image);

		return fd && pwrite(GPOINTER_TO_INT(fd), patch->bytes.data, patch->bytes.size,
				    (off_t)(patch->start - map->start + map->offset)) > 0;
	}
	return false;
}

static void add_code(struct code *code, const struct code_record *record)
{
	if (*record->name || !patch_in_place(code, record))
		add_section(code, file_of(record->bytes.data, record->bytes.size), 0, record->bytes.size,
			    record->start);
}

static struct pt_image *load_code(const Bundle *bundle)
{
	struct code code = {
		.bundle = bundle,
		.records = read_records(bundle_stream(bundle, STREAM_STATE, 0)),
		.files_by_image = g_hash_table_new(g_int64_hash, g_int64_equal),
		.cache = pt_iscache_alloc(NULL),
		.image = pt_image_alloc(NULL),
	};
	const struct record *records = (struct record *)code.records->data;

	pt_iscache_set_limit(code.cache, UINT64_MAX);
	for (guint i = 0; i < code.records->len; i++)
		if (records[i].kind == RECORD_IMAGE)
			add_image(&code, &records[i].image);
	for (guint i = 0; i < code.records->len && records[i].tsc < bundle_manifest(bundle)->end_tsc; i++) {
		if (records[i].kind == RECORD_MAP)
			add_mapping(&code, &records[i].map);
		else if (records[i].kind == RECORD_CODE)
			add_code(&code, &records[i].code);
	}
	return code.image;
}

static struct pt_config configure(const Manifest *manifest, const GByteArray *trace)
{
	struct pt_config config;

	pt_config_init(&config);
	config.begin = trace->data;
	config.end = trace->data + trace->len;
	config.cpu = (struct pt_cpu){ pcv_intel, manifest->cpu_family, manifest->cpu_model,
				      manifest->cpu_stepping };
	pt_cpu_errata(&config.errata, &config.cpu);
	config.cpuid_0x15_eax = manifest->tsc.ctc_denominator;
	config.cpuid_0x15_ebx = manifest->tsc.ctc_numerator;
	config.mtc_freq = manifest->pt_config >> PT_CONFIG_MTC_PERIOD_SHIFT & 0xf;
	config.nom_freq = manifest->tsc.nominal_ratio;
	return config;
}

/* A bundle's trace runs a little past the window that it shows. */
static bool is_in_window(struct pt_block_decoder *decoder, const Manifest *manifest)
{
	uint64_t tsc = 0;

	pt_blk_time(decoder, &tsc, NULL, NULL);
	tsc = tsc_extend(tsc, manifest->start_tsc);
	return tsc >= manifest->start_tsc && tsc <= manifest->end_tsc;
}

/* Takes up to BLOCKS_PER_STRETCH blocks, and returns the decoder's status. */
static int decode_stretch(struct pt_block_decoder *decoder, int status, uint64_t *instructions)
{
	for (int i = 0; i < BLOCKS_PER_STRETCH && status >= 0; i++) {
		struct pt_event event;
		struct pt_block block;

		if (status & pts_event_pending) {
			status = pt_blk_event(decoder, &event, sizeof(event));
		} else {
			block.ninsn = 0;
			status = pt_blk_next(decoder, &block, sizeof(block));
			*instructions += block.ninsn;
		}
	}
	return status;
}

static void decode(const Manifest *manifest, const GByteArray *trace, struct pt_image *image,
		   struct totals *totals)
{
	struct pt_config config = configure(manifest, trace);
	double start = cpu_seconds();
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);

	pt_blk_set_image(decoder, image);
	for (int status = pt_blk_sync_forward(decoder); status != -pte_eos;) {
		uint64_t instructions = 0;

		status = decode_stretch(decoder, status, &instructions);
		if (is_in_window(decoder, manifest))
			totals->instructions += instructions;
		if (status < 0 && status != -pte_eos) {
			totals->errors++;
			status = pt_blk_sync_forward(decoder);
		}
	}
	pt_blk_free_decoder(decoder);
	totals->cpu_seconds += cpu_seconds() - start;
}

static bool follows_on(const struct chunk *chunk)
{
	return chunk->gap == GAP_NONE || chunk->flags & CHUNK_CONTINUES;
}

static void decode_lane(const Manifest *manifest, Stream *lane, struct pt_image *image, struct totals *totals)
{
	for (size_t first = 0, end; first < stream_count(lane); first = end) {
		for (end = first + 1; end < stream_count(lane) && follows_on(stream_chunk(lane, end));)
			end++;

		g_autoptr(GByteArray) trace = read_chunks(lane, first, end);

		if (trace->len)
			decode(manifest, trace, image, totals);
	}
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: libipt-blocks BUNDLE");

	g_autoptr(Bundle) bundle = NULL;
	struct totals totals = {};

	exit_on_error(bundle_open(argv[1], &bundle));

	struct pt_image *image = load_code(bundle);

	for (uint32_t lane = 0; lane < MANIFEST_MAX_LANES; lane++)
		decode_lane(bundle_manifest(bundle), bundle_stream(bundle, STREAM_PT, lane), image, &totals);
	printf("{\"instructions\": %lu, \"errors\": %lu, \"cpu_s\": %f}\n", totals.instructions,
	       totals.errors, totals.cpu_seconds);
	return 0;
}
