/*
 * Calls handle() thousands of times, and makes one call slow in the way that the argument names. The threads
 * are pinned and real-time, so that who runs when does not depend on the machine's speed.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define CALLS 2000
#define ROUND_TRIPS 200 /* each takes the emulator milliseconds */
#define PLANTED 123
#define DELAY_NS 100000000
#define KEPT __attribute__((noipa))

static volatile int sink;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t go, ready;
static int upstream;

static void become(const char *name, int cpu, int priority)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (prctl(PR_SET_NAME, name) || sched_setaffinity(0, sizeof(cpus), &cpus) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }))
		err(1, "cannot set up %s", name);
}

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static KEPT void await_sleeper(void)
{
	for (char state = 0; state != 'S';) {
		FILE *stat = fopen("/proc/self/stat", "r");

		if (!stat || fscanf(stat, "%*d %*s %c", &state) != 1 || !(lock.__data.__lock & 2))
			state = 0;
		fclose(stat);
	}
}

/* Divisions make little trace for their time. */
static KEPT void rebuild_index(bool holds_lock)
{
	if (holds_lock)
		await_sleeper();
	for (long end_ns = now_ns() + DELAY_NS; now_ns() < end_ns;)
		for (int i = 1; i < 1000; i++)
			sink = (int)(1e9L / (sink + 3) / i / (i + 1));
}

static KEPT void count_even(void)
{
	sink++;
}

static KEPT void parse(int request)
{
	for (int i = 0; i < 20; i++)
		sink += i;
	if (request % 2 == 0)
		count_even();
	sink++;
}

static KEPT void take_lock(int request)
{
	pthread_mutex_lock(&lock); /* the sleep */
	sink += request;
	pthread_mutex_unlock(&lock);
	sink++;
}

static KEPT void notify(int request)
{
	if (request == PLANTED)
		sem_post(&go);
	sink++;
}

static KEPT void insert(int request)
{
	if (request == PLANTED) /* the rare branch */
		rebuild_index(false);
	sink++;
}

static KEPT void ask(int request)
{
	if (write(upstream, &request, sizeof(request)) < 0 || read(upstream, &request, sizeof(request)) <= 0)
		err(1, "no reply");
}

/* It ends with a jump, and its time must include what it jumps to. */
static KEPT void handle(void (*work)(int), int request)
{
	parse(request);
	work(request);
}

static KEPT void *hold_lock(void *unused)
{
	become("holder", 0, 1);
	sem_wait(&go);
	pthread_mutex_lock(&lock);
	sem_post(&ready);
	rebuild_index(true);
	pthread_mutex_unlock(&lock); /* the wakeup */
	pause();
	return unused;
}

static KEPT void *hog_cpu(void *unused)
{
	become("hog", 1, 2);
	sem_post(&ready);
	sem_wait(&go);
	rebuild_index(false);
	pause();
	return unused;
}

static KEPT void serve(int fd, void (*work)(int))
{
	for (int request; read(fd, &request, sizeof(request)) > 0;) {
		work(request);
		if (write(fd, &request, sizeof(request)) < 0)
			err(1, "cannot reply");
	}
}

/* The new process serves on one end of the pair, and the other end becomes the caller's upstream. */
static void start_server(const char *name, const int pair[2], void (*work)(int))
{
	if (fork() == 0) {
		close(pair[0]);
		become(name, 1, 1);
		serve(pair[1], work);
		_exit(0);
	}
	if (upstream)
		close(upstream);
	close(pair[1]);
	upstream = pair[0];
}

static void start_servers(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), tcp[2] = { socket(AF_INET, SOCK_STREAM, 0) },
	    local[2];
	socklen_t size = sizeof(address);

	if (bind(listener, &address, size) || listen(listener, 1) || getsockname(listener, &address, &size) ||
	    connect(tcp[0], &address, size))
		err(1, "cannot connect over loopback");
	tcp[1] = accept(listener, NULL, NULL);
	if (tcp[1] < 0)
		err(1, "cannot accept over loopback");
	start_server("backend", tcp, insert);
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, local))
		err(1, "no socket pair");
	start_server("proxy", local, ask);
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";
	void (*work)(int) = insert;
	pthread_t helper;

	sem_init(&go, 0, 0);
	sem_init(&ready, 0, 0);
	if (strcmp(mode, "lock") == 0) {
		pthread_create(&helper, NULL, hold_lock, NULL);
		work = take_lock;
	} else if (strcmp(mode, "preempt") == 0) {
		pthread_create(&helper, NULL, hog_cpu, NULL);
		sem_wait(&ready);
		work = notify;
	} else if (strcmp(mode, "reply") == 0) {
		start_servers();
		work = ask;
	} else if (strcmp(mode, "branch") != 0) {
		errx(2, "usage: slow_call lock|preempt|branch|reply");
	}
	become(mode, 1, 1);
	for (int request = 0; request < (work == ask ? ROUND_TRIPS : CALLS); request++) {
		if (work == take_lock && request == PLANTED) {
			sem_post(&go);
			sem_wait(&ready);
		}
		handle(work, request);
	}
	return 0;
}
