#include <stdio.h>

#include "bundle/spelling.h"
#include "recorder/child.h"
#include "recorder/commands.h"
#include "recorder/log.h"

static struct error *no_operands(const Options *options)
{
	return options->operands[0] ? error_new("unexpected argument \"%s\"", options->operands[0]) : NULL;
}

static struct error *run_check(const Options *options)
{
	if (options->for_ns && options->operands[0])
		return error_new("give --for or a command, not both");
	if (options->no_pt &&
	    (options->overwrite || options->cgroup || options->resolution_ns || cpus_count(&options->cpus)))
		return error_new("--overwrite, --cgroup, --cpus and --resolution are about PT, which --no-pt "
				 "turns off");
	return NULL;
}

static struct error *doctor_check(const Options *options)
{
	if (g_strcmp0(options->output, "-") == 0)
		return error_new("doctor prints its findings, so -o takes a file");
	return no_operands(options);
}

static struct error *status_check(const Options *options)
{
	return options->json && options->prometheus ? error_new("give --json or --prometheus, not both")
						    : no_operands(options);
}

static struct error *pack_check(const Options *options)
{
	if (!options->operands[0] || options->operands[1] || !options->output)
		return error_new("pack takes one ring and -o FILE");
	return NULL;
}

static const struct command_row {
	const char *name;
	enum command command;
	struct error *(*check)(const Options *options);
	struct error *(*main)(const Options *options);
	const char *operands, *summary, *examples;
} commands[] = {
	{ "doctor", COMMAND_DOCTOR, doctor_check, doctor_main, NULL,
	  "Can this machine record? If not, why, and what to do",
	  "  flightpt-rec doctor\n"
	  "  flightpt-rec doctor --self-test\n"
	  "  flightpt-rec doctor --size 8G --for 10s" },
	{ "run", COMMAND_RUN, run_check, run_main, "[-- COMMAND...]",
	  "Record the whole machine, until the end or a signal",
	  "  flightpt-rec run -o app.fpt -- ./app\n"
	  "  flightpt-rec run --user --for 2s -o machine.fpt\n"
	  "  flightpt-rec run --on crash --on slow:/usr/bin/app:handle_request:5ms" },
	{ "snap", COMMAND_SNAP, no_operands, snap_main, NULL, "Ask the running recorder for a bundle",
	  "  flightpt-rec snap --last 2s -o app.fpt\n"
	  "  flightpt-rec snap -o - | ssh desk 'cat > app.fpt'" },
	{ "status", COMMAND_STATUS, status_check, status_main, NULL,
	  "Show what the running recorder holds and costs",
	  "  flightpt-rec status\n"
	  "  flightpt-rec status --prometheus" },
	{ "pack", COMMAND_PACK, pack_check, pack_main, "RING -o FILE",
	  "Make a bundle from what a dead recorder left",
	  "  flightpt-rec pack /var/lib/flightpt -o last.fpt" },
};

static void usage(FILE *stream)
{
	fputs("Usage: " PROGRAM
	      " COMMAND [OPTION...]\nA flight recorder for whole machines, on Intel Processor Trace.\n\n",
	      stream);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(stream, "  %-8s%s\n", commands[i].name, commands[i].summary);
	fputs("\nExamples:\n"
	      "  flightpt-rec doctor\n"
	      "  flightpt-rec run -o app.fpt -- ./app\n\n"
	      "`flightpt-rec COMMAND --help` gives a command's options and examples. flightpt reads the "
	      "bundles.\n",
	      stream);
}

static void unknown_report(const char *word)
{
	struct spelling spelling = spelling_of(word);
	struct error *err = error_new("there is no command \"%s\"", word);

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		spelling_consider(&spelling, commands[i].name);
	log_error(spelling.nearest ? error_remedy(err, "did you mean %s?", spelling.nearest) : err);
}

static int command_run(const struct command_row *row, int argc, char **argv)
{
	g_autofree char *name = g_strconcat(PROGRAM " ", row->name, NULL);
	g_autofree char *doc = g_strconcat(row->summary, ".\vExamples:\n", row->examples, NULL);
	g_autoptr(Options) options = options_new();

	argv[0] = name;

	struct error *err =
		options_parse(options, row->command, row->operands, doc, argc, argv) ?: row->check(options);

	if (err) {
		log_error(err);
		return EXIT_USAGE;
	}
	process_prepare();
	err = row->main(options);
	if (!err && fflush(stdout) != 0 && errno != EPIPE)
		err = error_errno(errno, "cannot write to standard output");

	int status = err ? EXIT_FAILURE : EXIT_SUCCESS;

	log_error(err);
	return status;
}

int main(int argc, char **argv)
{
	const char *word = argv[1] ?: "";

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (strcmp(word, commands[i].name) == 0)
			return command_run(&commands[i], argc - 1, argv + 1);
	if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
		puts(PROGRAM " " FLIGHTPT_VERSION);
		return EXIT_SUCCESS;
	}
	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	if (*word)
		unknown_report(word);
	usage(stderr);
	return EXIT_USAGE;
}
