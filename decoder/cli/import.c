#include "decoder/formats/import/import.h"

#include "decoder/cli/command.h"
#include "decoder/cli/notes.h"
#include "decoder/formats/import/integer.h"

#define UNSET UINT64_MAX
#define MTC_MAX_PERIOD 15

static struct {
	const char *sysroot, *buildid_dir;
	bool raw;
	const char *cpu_model, *tsc_ratio;
	GPtrArray *elf, *code;
	uint64_t mtc_period, nominal_ratio;
} options = { .mtc_period = UNSET };

/* Exactly `count` integers, with `separators` between them. */
static struct error *integers_parse(const char *text, const char *separators, size_t count,
				    const uint64_t *limits, uint64_t *out)
{
	g_auto(GStrv) fields = g_strsplit_set(text, separators, -1);
	struct error *err =
		g_strv_length(fields) == count ? NULL : error_new("\"%s\" is not %zu numbers", text, count);

	for (size_t i = 0; !err && i < count; i++)
		err = integer_parse(fields[i], limits[i], &out[i]);
	return err;
}

static struct error *describe_cpu(Manifest *manifest)
{
	uint64_t model[3] = {};

	if (!options.cpu_model)
		return error_remedy(
			error_new("--raw needs --cpu-model"),
			"give the traced CPU's family/model/stepping from /proc/cpuinfo, such as 6/85/4");

	struct error *err = integers_parse(options.cpu_model, "/", 3,
					   (uint64_t[]){ UINT16_MAX, UINT8_MAX, UINT8_MAX }, model);

	manifest_set(&manifest->cpu_vendor, "GenuineIntel");
	manifest->cpu_family = model[0];
	manifest->cpu_model = model[1];
	manifest->cpu_stepping = model[2];
	return error_context(err, "--cpu-model FAMILY/MODEL/STEPPING");
}

static struct error *describe_clocks(Manifest *manifest)
{
	uint64_t ratio[2] = {};

	if (!options.tsc_ratio != (options.mtc_period == UNSET))
		return error_new("--mtc-period and --tsc-ratio go together");
	if (options.tsc_ratio && options.mtc_period > MTC_MAX_PERIOD)
		return error_new("--mtc-period is at most %d", MTC_MAX_PERIOD);
	if (options.nominal_ratio > UINT8_MAX)
		return error_new("--nominal-ratio counts in units of 100 MHz, up to %d", UINT8_MAX);
	manifest->tsc.nominal_ratio = options.nominal_ratio;
	if (!options.tsc_ratio)
		return NULL;

	struct error *err =
		integers_parse(options.tsc_ratio, ":/", 2, (uint64_t[]){ UINT32_MAX, UINT32_MAX }, ratio);

	manifest->pt_config = options.mtc_period << PT_CONFIG_MTC_PERIOD_SHIFT;
	manifest->tsc.ctc_numerator = ratio[0];
	manifest->tsc.ctc_denominator = ratio[1];
	return error_context(err
				     ?: ratio[0] && ratio[1] ? NULL
							     : error_new("neither can be 0"),
			     "--tsc-ratio EBX:EAX");
}

/* FILE:ADDRESS, where the name of a file that exists may hold colons of its own. */
static struct error *code_parse(const char *text, bool is_elf, GStringChunk *paths, GArray *out)
{
	const char *colon = is_elf && g_file_test(text, G_FILE_TEST_EXISTS) ? NULL : strrchr(text, ':');
	struct raw_code code = { g_string_chunk_insert_len(paths, text, colon ? colon - text : -1), is_elf,
				 colon, 0 };
	struct error *err = colon ? integer_parse(colon + 1, UINT64_MAX, &code.address) : NULL;

	if (!colon && !is_elf)
		return error_new("--code %s needs an address: FILE:ADDRESS", text);
	g_array_append_val(out, code);
	return error_context(err, "--%s %s", is_elf ? "elf" : "code", text);
}

static struct error *run_raw(struct import *import, const char *path)
{
	g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(struct raw_code));
	g_autoptr(GStringChunk) paths = g_string_chunk_new(PATH_MAX);
	struct error *err =
		describe_cpu(draft_manifest(import->draft)) ?: describe_clocks(draft_manifest(import->draft));

	for (size_t i = 0; !err && options.elf && i < options.elf->len; i++)
		err = code_parse(options.elf->pdata[i], true, paths, code);
	for (size_t i = 0; !err && options.code && i < options.code->len; i++)
		err = code_parse(options.code->pdata[i], false, paths, code);
	return usage_error(err) ?: import_raw(import, path, (const struct raw_code *)code->data, code->len);
}

static struct error *folder_check(const char *option, const char *path)
{
	return !path || g_file_test(path, G_FILE_TEST_IS_DIR)
		       ? NULL
		       : error_new("%s %s is not a folder", option, path);
}

static struct error *usage_check(const struct invocation *invocation)
{
	bool has_raw_option = options.cpu_model || options.tsc_ratio || options.elf || options.code ||
			      options.mtc_period != UNSET || options.nominal_ratio;

	if (has_raw_option && !options.raw)
		return error_new("the options for the CPU, its clocks and its code are for --raw");
	if (!invocation->output_path)
		return error_new("name the bundle to write with -o FILE");
	return folder_check("--sysroot", options.sysroot)
		       ?: folder_check("--buildid-dir", options.buildid_dir);
}

static struct error *import_run(struct invocation *invocation)
{
	g_autoptr(Draft) draft = draft_new(NULL);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *perf_cache = g_build_filename(g_get_home_dir(), ".debug", NULL);
	struct import import = { draft, options.sysroot, options.buildid_dir ?: perf_cache, notes, 0 };
	struct error *err = usage_error(usage_check(invocation));

	err = err ?: (options.raw ? run_raw : import_trace)(&import, invocation->arguments[0]);
	err = err ?: draft_save(draft, invocation->output_path);
	if (!err)
		notes_print(notes);
	return err;
}

const struct command import_command = {
	.name = "import",
	.arguments = "SOURCE",
	.summary = "Make a bundle from a perf.data, an LLDB trace or bare PT",
	.examples = "  flightpt import perf.data -o app.fpt\n"
		    "  flightpt import saved/trace.json -o app.fpt\n"
		    "  flightpt import --raw trace.pt --cpu-model 6/85/4 --elf a.out -o app.fpt",
	.options =
		(const struct command_option[]){
			{ "sysroot", 0, "DIR", OPTION_TEXT, &options.sysroot,
			  "Look for the traced machine's files under DIR" },
			{ "buildid-dir", 0, "DIR", OPTION_TEXT, &options.buildid_dir,
			  "perf's cache of files by build id (default: ~/.debug)" },
			{ "raw", 0, NULL, OPTION_FLAG, &options.raw, "SOURCE is bare PT, of one thread" },
			{ "cpu-model", 0, "F/M/S", OPTION_TEXT, &options.cpu_model,
			  "With --raw: the CPU's family, model and stepping" },
			{ "elf", 0, "FILE[:BASE]", OPTION_TEXTS, &options.elf,
			  "With --raw: an ELF file, and where its first segment lay" },
			{ "code", 0, "FILE:ADDRESS", OPTION_TEXTS, &options.code,
			  "With --raw: bare code, and where it lay" },
			{ "mtc-period", 0, "N", OPTION_NUMBER, &options.mtc_period,
			  "With --raw: an MTC came every 2^N crystal ticks" },
			{ "tsc-ratio", 0, "EBX:EAX", OPTION_TEXT, &options.tsc_ratio,
			  "With --raw: TSC ticks per crystal tick, from CPUID 0x15" },
			{ "nominal-ratio", 0, "N", OPTION_NUMBER, &options.nominal_ratio,
			  "With --raw: the TSC's frequency in units of 100 MHz" },
			{},
		},
	.flags = COMMAND_NO_BUNDLE | COMMAND_WRITES_PATH,
	.run = import_run,
};
