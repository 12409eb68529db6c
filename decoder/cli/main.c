#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bundle/spelling.h"
#include "decoder/cli/invocation.h"

#define EXIT_USAGE 2

static void print_help(FILE *file)
{
	fputs("Usage: flightpt COMMAND [OPTION...] BUNDLE\n"
	      "Tells what ran, what was slow and what crashed, from a bundle that flightpt-rec recorded.\n\n",
	      file);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(file, "  %-10s %s\n", (*command)->name, (*command)->summary);
	fputs("\nExamples:\n"
	      "  flightpt threads app.fpt\n"
	      "  flightpt timeline app.fpt --comm redis-server --last 1ms\n\n"
	      "`flightpt COMMAND --help` gives a command's options and examples.\n",
	      file);
}

static struct error *dispatch(int argc, char **argv)
{
	struct spelling spelling = spelling_of(argv[0]);

	for (const struct command *const *command = commands; *command; command++) {
		if (strcmp((*command)->name, argv[0]) == 0)
			return command_invoke(*command, argc, argv);
		spelling_consider(&spelling, (*command)->name);
	}

	struct error *err = usage_error(error_new("there is no command \"%s\"", argv[0]));

	if (spelling.nearest)
		return error_remedy(err, "did you mean \"%s\"?", spelling.nearest);
	return error_remedy(err, "`flightpt --help` lists the commands");
}

/* GLib would dump core. This may not allocate. */
static void die([[maybe_unused]] const char *domain, GLogLevelFlags, const char *message, void *)
{
	fprintf(stderr, "flightpt: %s\n", message);
	_exit(EXIT_FAILURE);
}

static void prepare_for_scarce_memory(void)
{
	struct rlimit limit;

	g_log_set_handler(NULL, G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, die, NULL);
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, die, NULL);
	/* Each thread's own arena would reserve 64 MB. */
	if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
		mallopt(M_ARENA_MAX, 1);
}

static bool is_one_of(const char *word, const char *const *words)
{
	return g_strv_contains(words, word);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (is_one_of(argv[1], (const char *const[]){ "--version", "-V", NULL })) {
		puts("flightpt " FLIGHTPT_VERSION);
		return EXIT_SUCCESS;
	}
	if (is_one_of(argv[1], (const char *const[]){ "--help", "-h", "-?", "help", NULL })) {
		if (argc == 2) {
			print_help(stdout);
			return EXIT_SUCCESS;
		}
		argv[1] = argv[2];
		argv[2] = "--help";
	}
	signal(SIGPIPE, SIG_IGN);
	prepare_for_scarce_memory();

	struct error *err = dispatch(argc - 1, argv + 1);
	int code = err ? err->code : EPIPE;

	if (code == EPIPE) {
		error_free(err);
		return EXIT_SUCCESS;
	}
	error_report(err, "flightpt");
	return code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
