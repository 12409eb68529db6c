#include "decoder/formats/export/export.h"

#include <unistd.h>

#include "bundle/spelling.h"
#include "decoder/cli/notes.h"
#include "decoder/cli/stack_options.h"

enum format_trait {
	FORMAT_CALLS = 1 << 0, /* it runs the stack pass */
	FORMAT_TIMELINE = 1 << 1,
	FORMAT_WEIGHTS = 1 << 2,
	FORMAT_BINARY = 1 << 3, /* not for a terminal */
	FORMAT_PATH = 1 << 4, /* it creates job->path itself */
};

static const struct format {
	const char *name;
	unsigned int traits;
	struct error *(*write)(const struct export_job *job);
} formats[] = {
	{ "perfetto", FORMAT_CALLS | FORMAT_TIMELINE | FORMAT_BINARY, export_perfetto },
	{ "chrome", FORMAT_CALLS | FORMAT_TIMELINE, export_chrome },
	{ "folded", FORMAT_CALLS | FORMAT_WEIGHTS, export_folded },
	{ "htr", 0, export_htr },
	{ "lldb", FORMAT_PATH, export_lldb },
	{ "perf", FORMAT_PATH, export_perf },
};

#define UNSET UINT64_MAX

static struct {
	const char *format, *weight;
	uint64_t max_slices, min_duration_ns;
} options = { .format = "perfetto", .max_slices = UNSET, .min_duration_ns = UNSET };

static const struct format *format;
static uint64_t look_back;

static struct error *format_choose(const char *name)
{
	struct spelling spelling = spelling_of(name);
	g_autoptr(GString) names = g_string_new(NULL);

	for (format = formats; format < formats + G_N_ELEMENTS(formats); format++) {
		if (g_ascii_strcasecmp(name, format->name) == 0)
			return NULL;
		spelling_consider(&spelling, format->name);
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", format->name);
	}

	struct error *err = error_new("there is no format \"%s\"", name);

	return spelling.nearest ? error_remedy(err, "did you mean %s?", spelling.nearest)
				: error_remedy(err, "the formats are %s", names->str);
}

static struct error *option_check(const char *name, bool given, enum format_trait needs)
{
	return given && !(format->traits & needs) ? error_new("--%s does not apply to %s", name, format->name)
						  : NULL;
}

static struct error *values_check(void)
{
	if (options.max_slices != UNSET &&
	    (options.max_slices < EXPORT_MIN_SLICES || options.max_slices > EXPORT_MAX_SLICES))
		return error_new("--max-slices takes a number from %d to %d", EXPORT_MIN_SLICES,
				 EXPORT_MAX_SLICES);
	if (options.weight && !g_str_equal(options.weight, "time") &&
	    !g_str_equal(options.weight, "instructions"))
		return error_new("--weight is time or instructions, not \"%s\"", options.weight);
	return NULL;
}

static struct error *destination_check(const char *path)
{
	bool to_stdout = !path || g_str_equal(path, "-");

	if (to_stdout &&
	    (format->traits & FORMAT_PATH || (format->traits & FORMAT_BINARY && isatty(STDOUT_FILENO))))
		return error_new("name where to write the %s export with -o PATH", format->name);
	return NULL;
}

static struct error *usage_check(const struct invocation *invocation)
{
	struct error *err = format_choose(options.format);

	err = err ?: option_check("max-slices", options.max_slices != UNSET, FORMAT_CALLS);
	err = err ?: option_check("look-back", look_back_text, FORMAT_CALLS);
	err = err ?: option_check("min-duration", options.min_duration_ns != UNSET, FORMAT_TIMELINE);
	err = err ?: option_check("weight", options.weight, FORMAT_WEIGHTS);
	err = err ?: values_check();
	return err ?: destination_check(invocation->output_path);
}

static struct error *format_write(struct invocation *invocation)
{
	g_autoptr(Workers) workers = format->traits & FORMAT_CALLS ? stack_workers(invocation)
								   : invocation_workers(invocation, NULL);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	struct export_job job = {
		.workers = workers,
		.symbols = invocation->symbols,
		.selection = &invocation->selection,
		.out = invocation->out,
		.path = invocation->output_path,
		.notes = notes,
		.look_back = look_back,
		.max_slices = options.max_slices == UNSET ? EXPORT_DEFAULT_SLICES : options.max_slices,
		.min_duration_ns = options.min_duration_ns == UNSET ? 0 : options.min_duration_ns,
		.weigh_insns = g_strcmp0(options.weight, "instructions") == 0,
	};
	struct error *err = format->write(&job);

	if (!err && !(job.out && output_failed(job.out)))
		notes_print(notes);
	return err;
}

static struct error *export_run(struct invocation *invocation)
{
	struct error *err = usage_error(usage_check(invocation)) ?: look_back_parse(invocation, &look_back);

	/* Without PT, a timeline still has the schedule to show. */
	if (!err && !(format->traits & FORMAT_TIMELINE))
		err = stacks_check(invocation);
	if (err)
		return err;
	return format->traits & FORMAT_PATH ? format_write(invocation)
					    : invocation_with_output(invocation, format_write);
}

const struct command export_command = {
	.name = "export",
	.arguments = "BUNDLE",
	.summary = "Write the trace for Perfetto, a flame graph or another tool",
	.examples = "  flightpt export app.fpt --format perfetto -o app.pftrace\n"
		    "  flightpt export app.fpt --format folded | flamegraph.pl > app.svg\n"
		    "  flightpt export app.fpt --format htr --tid 4711 --last 20us -o blocks.json",
	.options =
		(const struct command_option[]){
			{ "format", 'f', "NAME", OPTION_TEXT, &options.format,
			  "perfetto (the default), chrome, folded, htr, lldb or perf" },
			{ "max-slices", 0, "N", OPTION_NUMBER, &options.max_slices,
			  "Fold the shortest calls, or the lightest stacks, to keep about N (default: "
			  "1000000)" },
			{ "min-duration", 0, "TIME", OPTION_DURATION, &options.min_duration_ns,
			  "perfetto, chrome: fold all calls that are shorter" },
			{ "weight", 0, "WHAT", OPTION_TEXT, &options.weight,
			  "folded: count time (the default) or instructions" },
			LOOK_BACK_OPTION,
			{},
		},
	.flags = COMMAND_WRITES_PATH | COMMAND_NO_JSON,
	.run = export_run,
};
