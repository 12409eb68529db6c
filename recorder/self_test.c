#include "recorder/self_test.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bundle/manifest.h"
#include "recorder/child.h"

#define CALLS 100000
#define FUNCTION "flightpt_self_test_step"

/* The build exports it, so that it keeps its name in a stripped program. */
__attribute__((visibility("default"), noinline)) void flightpt_self_test_step(void)
{
	__asm__ volatile("");
}

struct error *self_test_run(pid_t *out_pid)
{
	int status;

	*out_pid = fork();
	if (*out_pid == 0) {
		for (int i = 0; i < CALLS; i++)
			flightpt_self_test_step();
		_exit(0);
	}
	if (*out_pid < 0 || waitpid(*out_pid, &status, 0) < 0)
		return error_errno(errno, "cannot run the loop");
	return child_failure("the loop", status);
}

static char *decoder_find(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = g_path_get_dirname(self ?: "/");
	g_autofree char *beside = g_build_filename(folder, "flightpt", NULL);

	return g_find_program_in_path(beside) ?: g_find_program_in_path("flightpt");
}

/* With a NULL `out_text` it prints as it likes. */
static struct error *decoder_run(const char **argv, char **out_text)
{
	g_autoptr(GError) failure = NULL;
	int status;

	fflush(stdout);
	if (!g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, out_text, NULL, &status, &failure))
		return error_new("%s", failure->message);
	return error_context(child_failure(argv[0], status), "the self-test failed");
}

static double calls_counted(char *rows)
{
	for (char *row; (row = strsep(&rows, "\n"));) {
		g_autoptr(cJSON) object = cJSON_Parse(row);

		if (g_strcmp0(cJSON_GetStringValue(cJSON_GetObjectItem(object, "function")), FUNCTION) == 0)
			return cJSON_GetNumberValue(cJSON_GetObjectItem(object, "calls"));
	}
	return 0;
}

struct error *self_test_check(const char *bundle, pid_t pid)
{
	g_autofree char *decoder = decoder_find();
	g_autofree char *pid_text = g_strdup_printf("%d", pid);
	g_autofree char *rows = NULL;

	if (!decoder) {
		g_autofree char *quoted = g_shell_quote(bundle);

		printf("flightpt is not installed here. On any machine that has it, this must pass:\n"
		       "  flightpt verify %s\nand this must show %d calls of " FUNCTION
		       ":\n  flightpt top %s --pid %d\n",
		       quoted, CALLS, quoted, pid);
		return NULL;
	}

	struct error *err = decoder_run((const char *[]){ decoder, "verify", "--", bundle, NULL }, NULL)
				    ?: decoder_run((const char *[]){ decoder, "top", "--json", "--pid",
								     pid_text, "--", bundle, NULL },
						   &rows);
	double calls = calls_counted(rows);

	if (!err && calls != CALLS)
		return error_new("the self-test failed: the loop made %d calls, and %s shows %.0f", CALLS,
				 bundle, calls);
	if (!err)
		printf("The self-test passed: the trace shows all %d calls of the loop.\n", CALLS);
	return err;
}
