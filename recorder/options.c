#include "recorder/options.h"

#include <argp.h>
#include <fcntl.h>

#include "bundle/quantity.h"
#include "bundle/spelling.h"
#include "recorder/config.h"
#include "recorder/descriptor.h"
#include "recorder/timebase.h"
#include "recorder/trigger.h"

#define FIRST_KEY 256
#define CONFIG_MAX_BYTES (1U << 20)
#define NOT_GIVEN UINT64_MAX
#define DEFAULT_AFTER_NS (100 * NS_PER_MS)
#define RECORDING (COMMAND_RUN | COMMAND_DOCTOR)

static struct error *parse_path(const char *text, void *out)
{
	if (!*text)
		return error_new("the path is empty");
	g_free(*(char **)out);
	*(char **)out = g_strdup(text);
	return NULL;
}

static struct error *parse_flag(const char *text, void *out)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (g_ascii_strcasecmp(text, words[i]) == 0) {
			*(bool *)out = i % 2;
			return NULL;
		}
	}
	return error_new("\"%s\" is neither yes nor no", text);
}

static struct error *parse_duration(const char *text, void *out)
{
	return duration_parse(text, out);
}

static struct error *parse_length(const char *text, void *out)
{
	return duration_parse(text, out) ?: *(uint64_t *)out ? NULL : error_new("it must be longer than 0");
}

static struct error *parse_resolution(const char *text, void *out)
{
	*(uint64_t *)out = RESOLUTION_CYCLE;
	return g_ascii_strcasecmp(text, "cycle") == 0 ? NULL : parse_length(text, out);
}

static struct error *parse_size(const char *text, void *out)
{
	return size_parse(text, out)
		       ?: *(uint64_t *)out >= 1 << 20 ? NULL
						      : error_new("it must be at least 1M");
}

static struct error *parse_buffer(const char *text, void *out)
{
	struct error *err = size_parse(text, out);
	uint64_t bytes = *(uint64_t *)out;

	if (!err && (bytes < 128 << 10 || bytes > 1 << 30 || (bytes & (bytes - 1))))
		return error_new("it must be a power of two from 128K to 1G");
	return err;
}

static struct error *parse_percent(const char *text, void *out)
{
	g_autofree char *number = g_strndup(text, strlen(text) - g_str_has_suffix(text, "%"));

	if (g_ascii_string_to_unsigned(g_strstrip(number), 10, 1, 100, out, NULL))
		return NULL;
	return error_new("\"%s\" is not a whole percentage from 1%% to 100%%", text);
}

static struct error *parse_number(const char *text, void *out)
{
	if (g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, out, NULL))
		return NULL;
	return error_new("\"%s\" is not a positive number", text);
}

static struct error *parse_cpus(const char *text, void *out)
{
	return cpus_parse(text, out);
}

static struct error *parse_trigger(const char *text, void *out)
{
	GPtrArray *triggers = *(GPtrArray **)out;
	struct trigger *trigger = NULL;

	if (triggers->len == MAX_TRIGGERS)
		return error_new("there can be at most %d triggers", MAX_TRIGGERS);

	struct error *err = trigger_parse(text, &trigger);

	if (!err)
		g_ptr_array_add(triggers, trigger);
	return err;
}

struct setting {
	const char *name, *argument;
	unsigned commands;
	struct error *(*parse)(const char *text, void *out);
	size_t offset;
	const char *help;
};

#define AT(field) offsetof(struct options, field)

static const struct setting settings[] = {
	{ "output", "FILE", RECORDING | COMMAND_SNAP | COMMAND_PACK, parse_path, AT(output),
	  "Write the bundle here; - is standard output" },
	{ "config", "FILE", RECORDING | COMMAND_SNAP | COMMAND_STATUS, parse_path, AT(config),
	  "Read settings from lines of name = value; flags win" },
	{ "ring", "DIR", COMMAND_RUN | COMMAND_SNAP | COMMAND_STATUS, parse_path, AT(ring),
	  "The ring's folder (" DEFAULT_RING "; a temporary one for run -o)" },
	{ "size", "BYTES", RECORDING, parse_size, AT(size_bytes),
	  "The most that the ring takes up, code included (1G)" },
	{ "for", "TIME", RECORDING, parse_length, AT(for_ns), "Stop after this long" },
	{ "cpus", "LIST", RECORDING, parse_cpus, AT(cpus), "Trace only these CPUs, such as 0-3,8" },
	{ "cgroup", "DIR", RECORDING, parse_path, AT(cgroup), "Trace only what runs in this cgroup" },
	{ "user", NULL, RECORDING, parse_flag, AT(user), "Leave the kernel out" },
	{ "resolution", "TIME|cycle", RECORDING, parse_resolution, AT(resolution_ns),
	  "Time branches at least this finely (about 0.3us)" },
	{ "overwrite", NULL, COMMAND_RUN, parse_flag, AT(overwrite),
	  "Keep only what --buffer holds, and compress it only for a bundle" },
	{ "no-pt", NULL, COMMAND_RUN, parse_flag, AT(no_pt),
	  "Record scheduling alone, on any x86-64 machine" },
	{ "buffer", "BYTES", RECORDING, parse_buffer, AT(buffer_bytes),
	  "Each CPU's buffer of raw trace (16M)" },
	{ "cpu-budget", "PERCENT", COMMAND_RUN, parse_percent, AT(cpu_budget_percent),
	  "Shed trace rather than use more of the machine (50%; 100% with --for or a command)" },
	{ "on", "TRIGGER", COMMAND_RUN, parse_trigger, AT(triggers),
	  "Spool a bundle on crash[:COMM], slow:BINARY:FUNCTION:TIME, call:BINARY:FUNCTION or "
	  "runqueue:TIME" },
	{ "before", "TIME", COMMAND_RUN, parse_length, AT(before_ns),
	  "Keep this much before a trigger (10s)" },
	{ "after", "TIME", COMMAND_RUN, parse_duration, AT(after_ns),
	  "Keep this much after a trigger (100ms; 0 with --overwrite)" },
	{ "cooldown", "TIME", COMMAND_RUN, parse_duration, AT(cooldown_ns),
	  "After a trigger, make no bundle for another for this long (1m)" },
	{ "spool", "DIR", COMMAND_RUN, parse_path, AT(spool),
	  "Where triggers put bundles (the ring's path with -spool added)" },
	{ "spool-size", "BYTES", COMMAND_RUN, parse_size, AT(spool_bytes),
	  "The most that the spool takes up (4G)" },
	{ "on-bundle", "PROGRAM", COMMAND_RUN, parse_path, AT(on_bundle),
	  "Run this with each spooled bundle's path, until it succeeds" },
	{ "last", "TIME", COMMAND_SNAP | COMMAND_PACK, parse_length, AT(last_ns),
	  "Take only this much from the end" },
	{ "epoch", "N", COMMAND_PACK, parse_number, AT(epoch),
	  "Take this run of the recorder, not the newest" },
	{ "json", NULL, COMMAND_STATUS, parse_flag, AT(json), "Print one JSON object" },
	{ "prometheus", NULL, COMMAND_STATUS, parse_flag, AT(prometheus), "Print Prometheus text" },
	{ "self-test", NULL, COMMAND_DOCTOR, parse_flag, AT(self_test),
	  "Record a known loop and check it with flightpt" },
};

static const struct setting *const output_setting = &settings[0], *const config_setting = &settings[1];

Options *options_new(void)
{
	static char *no_operands[] = { NULL };
	Options *options = g_new(Options, 1);

	*options = (Options){ .size_bytes = 1ULL << 30,
			      .buffer_bytes = 16 << 20,
			      .triggers = g_ptr_array_new_with_free_func((GDestroyNotify)trigger_free),
			      .before_ns = 10 * NS_PER_SECOND,
			      .after_ns = NOT_GIVEN,
			      .cooldown_ns = 60 * NS_PER_SECOND,
			      .spool_bytes = 4ULL << 30,
			      .operands = no_operands };
	return options;
}

void options_free(Options *options)
{
	if (!options)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		if (settings[i].parse == parse_path)
			g_free(*(char **)((char *)options + settings[i].offset));
	g_ptr_array_unref(options->triggers);
	g_free(options);
}

static struct error *setting_apply(const struct setting *setting, const char *value, Options *options)
{
	if (!value && setting->argument)
		return error_new("it needs a value");
	return setting->parse(value ?: "yes", (char *)options + setting->offset);
}

static struct error *config_apply(void *options, const char *name, const char *value)
{
	struct spelling spelling = spelling_of(name);

	for (const struct setting *setting = settings; setting < settings + G_N_ELEMENTS(settings);
	     setting++) {
		if (!(setting->commands & COMMAND_RUN) || setting == config_setting)
			continue;
		if (strcmp(setting->name, name) == 0)
			return error_context(setting_apply(setting, value, options), "%s", name);
		spelling_consider(&spelling, setting->name);
	}

	struct error *err = error_new("there is no setting \"%s\"", name);

	return spelling.nearest ? error_remedy(err, "did you mean %s?", spelling.nearest)
				: error_remedy(err, "the names are the flags of flightpt-rec run --help");
}

struct error *options_parse_config(Options *options, struct bytes text)
{
	return config_parse(text, config_apply, options);
}

static struct error *config_load(Options *options, const char *path)
{
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autofree uint8_t *text = g_malloc(CONFIG_MAX_BYTES + 1);
	size_t size = 0;
	ssize_t got = fd;

	while (fd >= 0 && (got = read(fd, text + size, CONFIG_MAX_BYTES + 1 - size)) > 0)
		size += got;
	if (got < 0)
		return error_errno(errno, "cannot read %s", path);
	if (size > CONFIG_MAX_BYTES)
		return error_new("%s is larger than the 1M that a configuration may be", path);
	return error_context(options_parse_config(options, (struct bytes){ text, size }), "%s", path);
}

struct flag {
	const struct setting *setting;
	const char *value;
};

static error_t flag_collect(int key, char *value, struct argp_state *state)
{
	if (key == 'h')
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
	if (key != 'o' && (key < FIRST_KEY || key >= FIRST_KEY + (int)G_N_ELEMENTS(settings)))
		return ARGP_ERR_UNKNOWN;

	struct flag flag = { key == 'o' ? output_setting : &settings[key - FIRST_KEY], value };

	g_array_append_val(state->input, flag);
	return 0;
}

static struct error *flags_apply(const GArray *flags, enum command command, Options *options)
{
	struct error *err = NULL;

	for (size_t i = 0; !err && i < flags->len; i++)
		if (g_array_index(flags, struct flag, i).setting == config_setting)
			err = config_load(options, g_array_index(flags, struct flag, i).value);
	/* The other commands read the file to learn how run is set up, not to write over its bundle. */
	if (command != COMMAND_RUN) {
		g_clear_pointer(&options->output, g_free);
		options->for_ns = 0;
		options->overwrite = false;
		g_ptr_array_set_size(options->triggers, 0);
	}
	for (size_t i = 0; !err && i < flags->len; i++) {
		struct flag flag = g_array_index(flags, struct flag, i);

		err = error_context(setting_apply(flag.setting, flag.value, options), "--%s",
				    flag.setting->name);
	}
	/* A busy CPU overwrites its buffer, and the trigger in it, in less than the default. */
	if (options->after_ns == NOT_GIVEN)
		options->after_ns = options->overwrite ? 0 : DEFAULT_AFTER_NS;
	return err;
}

struct error *options_parse(Options *options, enum command command, const char *operands_doc, const char *doc,
			    int argc, char **argv)
{
	struct argp_option table[G_N_ELEMENTS(settings) + 2] = {}, *row = table;
	g_autoptr(GArray) flags = g_array_new(FALSE, FALSE, sizeof(struct flag));
	int first_operand;

	for (const struct setting *setting = settings; setting < settings + G_N_ELEMENTS(settings); setting++)
		if (setting->commands & command)
			*row++ = (struct argp_option){ .name = setting->name,
						       .key = setting == output_setting
								      ? 'o'
								      : FIRST_KEY + (int)(setting - settings),
						       .arg = setting->argument,
						       .doc = setting->help };
	*row = (struct argp_option){ .key = 'h', .flags = OPTION_HIDDEN };

	struct error *err = spelling_check_options(table, argv + 1, command == COMMAND_RUN);

	if (err)
		return err;
	argp_err_exit_status = EXIT_USAGE;
	/* A command's own flags are not ours. */
	argp_parse(
		&(struct argp){
			.options = table, .parser = flag_collect, .args_doc = operands_doc, .doc = doc },
		argc, argv, command == COMMAND_RUN ? ARGP_IN_ORDER : 0, &first_operand, flags);
	options->operands = argv + first_operand;
	return flags_apply(flags, command, options);
}
