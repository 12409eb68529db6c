#include "recorder/child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/privileges.h"

static struct rlimit inherited_files;
static bool inherited_huge_pages;

/* Unlike SIG_IGN, a handler does not survive exec. */
static void do_nothing([[maybe_unused]] int number)
{
}

void process_prepare(void)
{
	getrlimit(RLIMIT_NOFILE, &inherited_files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ inherited_files.rlim_max, inherited_files.rlim_max });
	/* With them, each thread's stack and heap would in time grow to 2 MiB. */
	inherited_huge_pages = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 0;
	if (inherited_huge_pages)
		prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	signal(SIGPIPE, do_nothing);
	signal(SIGXFSZ, do_nothing);
	signal(SIGCHLD, SIG_DFL);
}

static void child_prepare(void *data)
{
	unsigned flags = *(const unsigned *)data;
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setrlimit(RLIMIT_NOFILE, &inherited_files);
	if (inherited_huge_pages)
		prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	if (flags & CHILD_SPARES_STDOUT)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (flags & CHILD_UNPRIVILEGED)
		privileges_drop();
}

struct error *child_start(const char *const *argv, unsigned flags, pid_t *out)
{
	GSpawnFlags spawn = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN |
			    (flags & CHILD_UNPRIVILEGED ? 0 : G_SPAWN_CHILD_INHERITS_STDIN);
	g_autoptr(GError) failure = NULL;

	if (g_spawn_async(NULL, (char **)argv, NULL, spawn, child_prepare, &flags, out, &failure))
		return NULL;

	/* GLib's message ends in the system's, in brackets. */
	const char *cause = strrchr(failure->message, '(');

	return error_new("cannot run %s %s", argv[0], cause ?: failure->message);
}

struct error *child_failure(const char *name, int status)
{
	if (WIFSIGNALED(status))
		return error_new("%s died of SIG%s", name, sigabbrev_np(WTERMSIG(status)) ?: "RT");
	return WEXITSTATUS(status) ? error_new("%s exited with status %d", name, WEXITSTATUS(status)) : NULL;
}
