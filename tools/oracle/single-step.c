/*
 * Prints the address of each instruction that a single-threaded program executes, in hex, one per line.
 * It owes nothing to PT, so it is the truth that decoded traces are held against.
 */
#include <err.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t start_stopped(char **command)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "cannot fork");
	if (child > 0)
		return child;
	dup2(STDERR_FILENO, STDOUT_FILENO);
	personality(ADDR_NO_RANDOMIZE);
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
		execvp(command[0], command);
	err(127, "cannot trace %s", command[0]);
}

/* A string instruction traps after every round, but retires once. */
static bool is_repeated(pid_t child, uint64_t ip)
{
	uint8_t prefix = ptrace(PTRACE_PEEKTEXT, child, ip, NULL);

	return prefix == 0xf2 || prefix == 0xf3;
}

static uint64_t read_ip(pid_t child)
{
	return ptrace(PTRACE_PEEKUSER, child, offsetof(struct user, regs.rip), NULL);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: single-step PROGRAM [ARGUMENT]...");

	pid_t child = start_stopped(argv + 1);
	uint64_t previous_ip = 0;
	int status = 0;

	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		if (WSTOPSIG(status) != SIGTRAP)
			errx(1, "%s got signal %d, so its path is not deterministic", argv[1],
			     WSTOPSIG(status));

		uint64_t ip = read_ip(child);

		if (ip != previous_ip || !is_repeated(child, ip))
			printf("%lx\n", ip);
		previous_ip = ip;
		if (ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) < 0)
			err(1, "cannot step %s", argv[1]);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
