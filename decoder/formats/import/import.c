#include "decoder/formats/import/import.h"

#include "bundle/psb.h"
#include "decoder/formats/import/lldb.h"
#include "decoder/formats/import/perf.h"
#include "decoder/formats/perf_layout.h"

/* Enough for the longest PSB period that perf asks for by default, many times over. */
#define SNIFF_BYTES (1U << 20)

enum source_kind {
	SOURCE_UNKNOWN,
	SOURCE_BUNDLE,
	SOURCE_PERF,
	SOURCE_LLDB,
	SOURCE_RAW,
};

void import_assume_clock(struct import *import)
{
	Manifest *manifest = draft_manifest(import->draft);
	const uint64_t ns_at_100_mhz = 10;

	if (manifest->tsc.nominal_ratio) {
		manifest->tsc.time_shift = 28;
		manifest->tsc.time_mult =
			MAX((ns_at_100_mhz << manifest->tsc.time_shift) / manifest->tsc.nominal_ratio, 1);
	} else if (manifest->timed) {
		g_ptr_array_add(import->notes, g_strdup("the trace does not give its TSC's frequency: its "
							"times count ticks, not nanoseconds"));
	}
}

static bool starts_with(struct bytes bytes, const char *text)
{
	return bytes.size >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

static enum source_kind source_kind_of(const Input *input)
{
	struct bytes head = { input_bytes(input).data, MIN(input_bytes(input).size, SNIFF_BYTES) };

	if (starts_with(head, MANIFEST_NAME))
		return SOURCE_BUNDLE;
	if (starts_with(head, PERF_MAGIC))
		return SOURCE_PERF;
	if (psb_find(head) < head.size)
		return SOURCE_RAW;
	if (g_regex_match_simple("\\.json$", input_path(input), G_REGEX_CASELESS | G_REGEX_RAW, 0) ||
	    (head.size && memmem(head.data, head.size, "\"cpuInfo\"", strlen("\"cpuInfo\""))))
		return SOURCE_LLDB;
	return SOURCE_UNKNOWN;
}

/* `perf record --kcore` and LLDB's `trace save` both write folders. */
static char *main_file_of(const char *path)
{
	static const char *const names[] = { "data", "trace.json" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *inside = g_build_filename(path, names[i], NULL);

		if (g_file_test(inside, G_FILE_TEST_IS_REGULAR))
			return g_steal_pointer(&inside);
	}
	return g_strdup(path);
}

static struct error *import_input(struct import *import, Input *input)
{
	switch (source_kind_of(input)) {
	case SOURCE_PERF:
		return import_perf(import, input);
	case SOURCE_LLDB:
		return import_lldb(import, input);
	case SOURCE_BUNDLE:
		return error_new("it is a bundle already");
	case SOURCE_RAW:
		return error_remedy(
			error_new("it is bare Intel PT"),
			"import it with --raw and --cpu-model, and give its code with --elf or --code");
	case SOURCE_UNKNOWN:
		break;
	}
	return error_new(input_bytes(input).size ? "it is neither a perf.data nor an LLDB trace description"
						 : "it is empty");
}

struct error *import_trace(struct import *import, const char *path)
{
	g_autofree char *file = main_file_of(path);
	g_autoptr(Input) input = NULL;

	return input_open_stream(file, &input)
		       ?: error_context(import_input(import, input), "%s", input_path(input));
}

struct error *import_advise(const char *path)
{
	g_autofree char *file = main_file_of(path);
	g_autofree char *quoted = g_shell_quote(path);
	g_autoptr(Input) input = NULL;

	error_free(input_open(file, &input));

	enum source_kind kind = input ? source_kind_of(input) : SOURCE_UNKNOWN;

	if (kind == SOURCE_RAW)
		return error_remedy(error_new("%s is bare Intel PT, not a bundle", path),
				    "flightpt import --raw %s --cpu-model F/M/S --elf PROGRAM -o trace.fpt",
				    quoted);
	if (kind == SOURCE_PERF || kind == SOURCE_LLDB)
		return error_remedy(
			error_new("%s is %s, not a bundle", path,
				  kind == SOURCE_PERF ? "a perf.data" : "an LLDB trace description"),
			"flightpt import %s -o trace.fpt", quoted);
	return NULL;
}
