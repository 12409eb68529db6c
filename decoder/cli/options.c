#include "decoder/cli/options.h"

#include <argp.h>

#include "bundle/quantity.h"
#include "bundle/spelling.h"
#include "decoder/formats/import/integer.h"

#define FIRST_LONG_KEY 256
#define MAX_RANGE 65536

struct parse {
	GPtrArray *options; /* struct command_option, in the order of the rows below */
	GArray *rows; /* struct argp_option */
	struct error *err;
};

static struct error *range_parse(char *text, GArray *out)
{
	char *dash = *text ? strchr(text + 1, '-') : NULL;
	uint64_t first = 0, last = 0;

	if (dash)
		*dash = '\0';

	struct error *err = integer_parse(text, INT32_MAX, &first)
				    ?: integer_parse(dash ? dash + 1 : text, INT32_MAX, &last);

	if (!err && last - first >= MAX_RANGE)
		return error_new("a range must rise, by less than %d", MAX_RANGE);
	for (uint32_t number = first; !err && number <= last; number++)
		g_array_append_val(out, number);
	return err;
}

static struct error *numbers_parse(const char *text, GArray **numbers)
{
	g_auto(GStrv) ranges = g_regex_split_simple("\\s*,\\s*|\\s+", text, G_REGEX_RAW, 0);
	struct error *err = *ranges ? NULL : error_new("the list is empty");

	*numbers = *numbers ?: g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (char **range = ranges; !err && *range; range++)
		err = range_parse(*range, *numbers);
	return err;
}

static struct error *value_store(const struct command_option *option, char *text)
{
	GPtrArray **texts = option->target;

	switch (option->type) {
	case OPTION_FLAG:
		*(bool *)option->target = true;
		break;
	case OPTION_TEXT:
		*(const char **)option->target = text;
		break;
	case OPTION_NUMBER:
		return integer_parse(text, UINT64_MAX, option->target);
	case OPTION_DURATION:
		return duration_parse(text, option->target);
	case OPTION_TEXTS:
		g_ptr_array_add(*texts = *texts ?: g_ptr_array_new(), text);
		break;
	case OPTION_NUMBERS:
		return numbers_parse(text, option->target);
	}
	return NULL;
}

static int key_of(const struct command_option *option, size_t index)
{
	return option->letter ?: FIRST_LONG_KEY + (int)index;
}

static error_t take_option(int key, char *text, struct argp_state *state)
{
	struct parse *parse = state->input;

	if (key == 'h')
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
	for (size_t i = 0; i < parse->options->len; i++) {
		const struct command_option *option = parse->options->pdata[i];

		if (key == key_of(option, i)) {
			parse->err =
				parse->err ?: error_context(value_store(option, text), "--%s", option->name);
			return 0;
		}
	}
	return ARGP_ERR_UNKNOWN;
}

static void add_rows(struct parse *parse, const struct command_option *table, int group)
{
	for (const struct command_option *option = table; option->name; option++) {
		struct argp_option row = { option->name,       key_of(option, parse->options->len),
					   option->value_name, 0,
					   option->help,       group };

		g_array_append_val(parse->rows, row);
		g_ptr_array_add(parse->options, (void *)option);
	}
}

static struct error *check_count(const struct command *command, char **arguments)
{
	g_auto(GStrv) names = g_strsplit(command->arguments, " ", -1);
	size_t count = g_strv_length(arguments), most = g_strv_length(names);
	struct error *err = NULL;

	if (count > most)
		err = error_new("\"%s\" is one argument too many", arguments[most]);
	else if (count < most && names[count][0] != '[')
		err = error_new("%s is missing", names[count]);
	return error_remedy(err, "usage: flightpt %s [OPTION...] %s", command->name, command->arguments);
}

struct error *options_parse(const struct command *command, const struct command_option *const *tables,
			    int argc, char **argv, char ***out_arguments)
{
	g_autoptr(GPtrArray) options = g_ptr_array_new();
	g_autoptr(GArray) rows = g_array_new(TRUE, TRUE, sizeof(struct argp_option));
	g_autofree char *name = g_strconcat("flightpt ", command->name, NULL);
	g_autofree char *doc = g_strconcat(command->summary, ".\vExamples:\n", command->examples, NULL);
	struct parse parse = { options, rows, NULL };
	int first_argument = argc;

	for (int i = 0; tables[i]; i++)
		add_rows(&parse, tables[i], i + 1);
	g_array_append_vals(rows, &(struct argp_option){ .key = 'h', .flags = OPTION_HIDDEN }, 1);
	parse.err = spelling_check_options((struct argp_option *)rows->data, argv + 1, false);
	if (parse.err)
		return usage_error(parse.err);

	struct argp argp = { .options = (struct argp_option *)rows->data,
			     .parser = take_option,
			     .args_doc = command->arguments,
			     .doc = doc };

	argv[0] = name;
	argp_err_exit_status = 2;
	argp_parse(&argp, argc, argv, 0, &first_argument, &parse);
	argv[0] = program_invocation_name = program_invocation_short_name = "flightpt";
	*out_arguments = argv + first_argument;
	return usage_error(parse.err ?: check_count(command, *out_arguments));
}

void options_clear(const struct command_option *const *tables)
{
	for (; *tables; tables++) {
		for (const struct command_option *option = *tables; option->name; option++) {
			if (option->type == OPTION_TEXTS)
				g_clear_pointer((GPtrArray **)option->target, g_ptr_array_unref);
			else if (option->type == OPTION_NUMBERS)
				g_clear_pointer((GArray **)option->target, g_array_unref);
		}
	}
}
