/* Processes whose ids and names change or come again. Each scenario runs in a process of its own. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/programs/marks.h"

static pid_t run_in_child(void (*scenario)(void))
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		scenario();
		_exit(0);
	}
	if (waitpid(child, &status, 0) != child || status != 0)
		errx(1, "a scenario failed");
	return child;
}

static void first_holder(void)
{
	prctl(PR_SET_NAME, "first-holder");
	mark_a();
}

static void second_holder(void)
{
	prctl(PR_SET_NAME, "second-holder");
	mark_b();
}

static void make_next_pid(pid_t pid)
{
	int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);

	if (dprintf(fd, "%d", pid - 1) < 0)
		err(1, "cannot choose the next pid");
	close(fd);
}

static void reuse_a_pid(void)
{
	pid_t pid = run_in_child(first_holder);

	make_next_pid(pid);
	if (run_in_child(second_holder) != pid)
		errx(1, "pid %d was not used again", pid);
	tell("reused", pid);
}

static void change_name(void)
{
	prctl(PR_SET_NAME, "old-name");
	mark_a();
	usleep(1000);
	prctl(PR_SET_NAME, "new-name");
	usleep(1000);
	mark_b();
}

static void *exec_again(void *unused)
{
	tell("exec_tid", gettid());
	mark_b();
	execl("/proc/self/exe", "identities", "after-exec", NULL);
	err(1, "cannot exec");
	return unused;
}

static void exec_from_a_second_thread(void)
{
	pthread_t thread;

	mark_a();
	pthread_create(&thread, NULL, exec_again, NULL);
	pause();
}

static void be_init(void)
{
	if (getpid() != 1)
		errx(1, "not in a new pid namespace");
	prctl(PR_SET_NAME, "inner-init");
	mark_d();
}

static void enter_pid_namespace(void)
{
	if (unshare(CLONE_NEWPID) < 0)
		err(1, "cannot make a pid namespace");
	tell("namespaced", run_in_child(be_init));
}

int main(int argc, char **)
{
	if (argc > 1) {
		mark_c();
		return 0;
	}
	reuse_a_pid();
	tell("renamed", run_in_child(change_name));
	tell("exec_pid", run_in_child(exec_from_a_second_thread));
	run_in_child(enter_pid_namespace);
	return 0;
}
