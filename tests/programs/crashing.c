/* Dies in the way that the argument names, which also becomes the name of the thread that dies. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

struct session {
	int requests;
	char buffer[1 << 20]; /* so that free() gives the memory back to the kernel */
};

static volatile int sink;
static struct session *session;
static sem_t used, freed;

static KEPT void fill(uintptr_t *words, size_t count, uintptr_t value)
{
	for (size_t i = 0; i < count; i++)
		words[i] = value;
}

static KEPT void read_header(uintptr_t value)
{
	uintptr_t header[2];

	fill(header, 8, value);
	sink = (int)header[0];
}

static KEPT __attribute__((stack_protect)) void read_guarded(uintptr_t value)
{
	uintptr_t header[2];

	fill(header, 8, value); /* past the canary */
	sink = (int)header[0];
}

static KEPT void call_back(uintptr_t callback)
{
	((void (*)(void))callback)(); /* the null call */
	sink++;
}

static KEPT void jump_back(uintptr_t callback)
{
	((void (*)(void))callback)(); /* the null jump */
}

static KEPT void lose_stack(uintptr_t pointer)
{
	__asm__ volatile("mov %0, %%rsp" : : "r"(pointer));
}

static KEPT void load(uintptr_t address)
{
	sink = *(volatile int *)address; /* the bad load */
}

static void parse_list(uintptr_t depth);

static KEPT void parse_value(uintptr_t depth)
{
	if (depth)
		parse_list(depth - 1);
	else
		load(0);
	sink++;
}

static KEPT void parse_list(uintptr_t depth)
{
	parse_value(depth);
	sink++;
}

static KEPT void log_and_raise(int number)
{
	signal(number, SIG_DFL);
	raise(number);
	sink++;
}

static KEPT void close_session(void)
{
	free(session);
	sink++;
}

static KEPT void use_session(void)
{
	session->requests++; /* the use */
}

static KEPT void *reap(void *unused)
{
	prctl(PR_SET_NAME, "reaper");
	sem_wait(&used);
	close_session();
	sem_post(&freed);
	pause();
	return unused;
}

static KEPT void race(uintptr_t delay_us)
{
	pthread_t reaper;

	session = calloc(1, sizeof(*session));
	pthread_create(&reaper, NULL, reap, NULL);
	use_session();
	usleep(delay_us);
	sem_post(&used);
	sem_wait(&freed);
	usleep(delay_us);
	use_session();
	sink++;
}

static KEPT void kill_self(uintptr_t number)
{
	kill(getpid(), (int)number);
	sink++;
}

static KEPT void dispatch(void (*action)(uintptr_t), uintptr_t value)
{
	action(value); /* where it should return */
	sink++;
}

static const struct {
	const char *name;
	void (*action)(uintptr_t);
	uintptr_t value;
} ways[] = {
	{ "smash", read_header, 0x41414141 },
	{ "smash-wide", read_header, 0x4141414141414141 },
	{ "protector", read_guarded, 0x41414141 },
	{ "null", call_back, 0 },
	{ "null-jump", jump_back, 0 },
	{ "lost-stack", lose_stack, 0x41414141 },
	{ "wild", call_back, 0x41414141 },
	{ "overflow", parse_list, UINTPTR_MAX },
	{ "deep", parse_list, 2000 },
	{ "handled", load, 8 },
	{ "freed", race, 20000 },
	{ "killed", kill_self, SIGKILL },
};

int main(int argc, char **argv)
{
	sem_init(&used, 0, 0);
	sem_init(&freed, 0, 0);
	for (size_t i = 0; argc == 2 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (strcmp(argv[1], ways[i].name) != 0)
			continue;
		prctl(PR_SET_NAME, ways[i].name);
		if (ways[i].action == load)
			sigaction(SIGSEGV,
				  &(struct sigaction){ .sa_handler = log_and_raise, .sa_flags = SA_NODEFER },
				  NULL);
		dispatch(ways[i].action, ways[i].value);
	}
	return 2;
}
