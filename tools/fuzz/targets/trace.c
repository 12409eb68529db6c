/*
 * Sideband, code and PT, through a whole command: the walker, libipt, symbols, stacks and the exports.
 * The input is a bundle without compression or checksums; tools/fuzz/seeds.py writes the same layout.
 */
#include <unistd.h>

#include "bundle/file.h"
#include "bundle/packer.h"
#include "decoder/analysis/agreement.h"
#include "decoder/cli/invocation.h"
#include "tools/fuzz/harness.h"

#define LANES 4

/* Options outlive a run, so the lines of one command all set the same ones. */
static const char *const command_lines[] = {
	"verify",
	"threads",
	"info --coverage",
	"timeline",
	"insns --tail 200 --symbols -d -s",
	"calls",
	"stack --at end",
	"top",
	"latency descend",
	"crash",
	"order descend scramble",
	"report",
	"export --format perfetto",
	"export --format folded",
	"export --format chrome",
	"cut",
};

static Manifest *manifest_read(struct reader *r)
{
	Manifest *manifest = manifest_new();
	uint8_t flags = reader_u8(r);

	manifest->triple = g_strdup("x86_64");
	manifest->cpu_vendor = g_strdup("GenuineIntel");
	manifest->timed = flags & 1;
	manifest->traces_user = flags & 2;
	manifest->traces_kernel = flags & 4;
	manifest->filtered = flags & 8;
	manifest->per_thread = flags & 16;
	manifest->cpu_family = 6;
	manifest->cpu_model = reader_u8(r);
	manifest->tsc.time_shift = reader_u8(r);
	manifest->tsc.nominal_ratio = reader_u8(r);
	manifest->tsc.time_mult = reader_le32(r);
	manifest->tsc.ctc_numerator = reader_le32(r);
	manifest->tsc.ctc_denominator = reader_le32(r);
	manifest->pt_config = reader_le32(r);
	manifest->origin_tsc = manifest->start_tsc = reader_le64(r);
	manifest->end_tsc = reader_le64(r);
	manifest->stack_switch_ip = reader_le64(r);
	return manifest;
}

/* A content is one chunk, whose two times are its id. */
static void chunk_copy(struct reader *r, Packer *packer, int fd, uint64_t sequences[STREAM_KINDS][LANES])
{
	g_autoptr(GByteArray) stored = g_byte_array_new();
	struct chunk chunk = { .kind = reader_u8(r) % STREAM_KINDS, .offset = lseek(fd, 0, SEEK_CUR) };
	struct content_id content = {};

	chunk.lane = reader_u8(r) % LANES;
	chunk.flags = reader_u8(r) & CHUNK_KNOWN_FLAGS;
	chunk.gap = reader_u8(r) % GAP_CAUSES;
	chunk.first_tsc = reader_le64(r);
	chunk.last_tsc = reader_le64(r);
	chunk.next_ip = reader_le64(r);
	if (chunk.kind == STREAM_CONTENT) {
		memcpy(content.bytes, to_le64(chunk.first_tsc).bytes, sizeof(le64));
		memcpy(content.bytes + sizeof(le64), to_le64(chunk.last_tsc).bytes, sizeof(le64));
		chunk.first_tsc = chunk.last_tsc = 0;
	} else {
		chunk.sequence = sequences[chunk.kind][chunk.lane]++;
	}

	size_t size = reader_le16(r);

	chunk_encode(&chunk, reader_bytes(r, MIN(size, reader_left(r))), stored);
	must(file_write_all(fd, (struct bytes){ stored->data, stored->len }));
	packer_add(packer, fd, &chunk, 1, content);
}

static void bundle_write(struct reader *r, int fd)
{
	AUTO_MEMORY_FILE chunks = memory_file_of((struct bytes){});
	g_autoptr(Manifest) manifest = manifest_read(r);
	g_autoptr(Packer) packer = packer_new(manifest);
	uint64_t sequences[STREAM_KINDS][LANES] = {};

	while (reader_left(r))
		chunk_copy(r, packer, chunks.fd, sequences);
	must(packer_write(packer, fd));
}

static void command_run(const char *line, const char *path)
{
	g_auto(GStrv) halves = g_strsplit(line, " ", 2);
	g_autofree char *whole = g_strjoin(" ", halves[0], path, "-j1 -o /dev/null", halves[1], NULL);
	g_auto(GStrv) words = g_strsplit(whole, " ", -1);
	unsigned int count = g_strv_length(words);
	g_autofree char **argv = g_memdup2(words, (count + 1) * sizeof(*words)); /* the parser changes it */

	for (const struct command *const *command = commands; *command; command++)
		if (strcmp((*command)->name, halves[0]) == 0)
			error_free(command_invoke(*command, (int)count, argv));
}

static void compare_lane(const Trace *trace, Decoder *decoder, uint32_t lane)
{
	struct flow sketched = {}, plain = {};
	struct unit unit;

	for (bool more = unit_first(trace, lane, 0, &unit); more; more = unit_next(trace, &unit)) {
		decoder_run(decoder, &unit, ENGINE_WALKER, &sketched);
		decoder_run(decoder, &unit, ENGINE_WALKER_ALONE, &plain);

		g_autofree char *difference = flows_difference(trace, &sketched, &plain);

		if (difference) {
			g_printerr("sketches change the result: %s\n", difference);
			abort();
		}
	}
	flow_clear(&sketched);
	flow_clear(&plain);
}

/* However wrong the trace, the result must not depend on the CPU that decodes it. */
static void compare_walkers(const char *path)
{
	g_autoptr(Trace) trace = NULL;

	error_free(trace_open(path, &trace));
	if (!trace)
		return;

	g_autoptr(Decoder) decoder = decoder_new(trace);

	for (size_t i = 0; i < trace->lanes->len; i++)
		compare_lane(trace, decoder, g_array_index(trace->lanes, uint32_t, i));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_MEMORY_FILE bundle = memory_file_of((struct bytes){});
	struct reader r = reader_over((struct bytes){ data, size }, "input");
	const char *line = command_lines[reader_u8(&r) % G_N_ELEMENTS(command_lines)];

	bundle_write(&r, bundle.fd);
	command_run(line, bundle.path);
	if (strcmp(line, "threads") == 0)
		compare_walkers(bundle.path);
	return 0;
}
