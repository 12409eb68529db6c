/* Does the things that the recorder's tests record. Its first argument picks one. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Neither inlined nor left by a tail call. */
#define FRAME __attribute__((noinline))
#define STAY() __asm__ volatile("")

#ifndef STEP
#define STEP step
#endif

FRAME void STEP(void)
{
	STAY();
}

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static int count(char **arguments)
{
	for (long i = number(arguments[0]); i > 0; i--)
		STEP();
	return 0;
}

/* Says that it is there, and counts once its input ends. */
static int wait_then_count(char **arguments)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return count(arguments);
}

/* Takes a step every 20 ms, and prints the wall-clock time of each. */
static int beat(char **)
{
	for (struct timespec now; clock_gettime(CLOCK_REALTIME, &now) == 0; usleep(20000)) {
		STEP();
		dprintf(STDOUT_FILENO, "%ld%09ld\n", now.tv_sec, now.tv_nsec);
	}
	return 1;
}

/* Hard to predict, so that its trace compresses as a real program's does. */
static int churn(char **arguments)
{
	uint64_t state = 88172645463325252ULL;

	for (long i = number(arguments[0]); i > 0; i--) {
		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		if (state >> 63)
			STEP();
	}
	return 0;
}

static int crash(char **arguments)
{
	*(volatile int *)number(arguments[0]) = 1;
	return 0;
}

FRAME void work(long microseconds)
{
	STEP();
	if (microseconds)
		usleep(microseconds);
	STAY();
}

FRAME void serve(long microseconds)
{
	work(microseconds);
	STEP();
	STAY();
}

/* One call of work() for each argument, which is its time in microseconds. */
static int requests(char **arguments)
{
	while (*arguments)
		serve(number(*arguments++));
	return 0;
}

static int spawn(char **arguments)
{
	for (long i = number(arguments[0]); i > 0; i--) {
		pid_t child;
		int status;

		if (posix_spawn(&child, arguments[1], NULL, NULL, arguments + 1, environ) ||
		    waitpid(child, &status, 0) < 0 || status)
			return 1;
	}
	return 0;
}

/* Calls `enter` in each library in turn, and prints where it was. */
static int reload(char **arguments)
{
	for (; *arguments; arguments++) {
		void *library = dlopen(*arguments, RTLD_NOW);
		void (*enter)(void) = library ? dlsym(library, "enter") : NULL;

		if (!enter)
			return 1;
		printf("%p\n", (void *)((uintptr_t)enter & ~0xfffUL));
		enter();
		dlclose(library);
	}
	return 0;
}

static void jit_load(int fd, uint8_t *place, const char *name, const char *code, size_t size)
{
	struct {
		uint32_t kind, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t vma, address, code_size, index;
	} load = { 0,
		   sizeof(load) + strlen(name) + 1 + size,
		   monotonic_ns(),
		   getpid(),
		   getpid(),
		   (uintptr_t)place,
		   (uintptr_t)place,
		   size,
		   0 };

	memcpy(place, code, size);
	if (write(fd, &load, sizeof(load)) < 0 || write(fd, name, strlen(name) + 1) < 0 ||
	    write(fd, code, size) < 0)
		exit(1);
}

/* Makes and announces this process's jitdump. */
static int jit_open(void)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0, getpid() };
	char path[64];

	snprintf(path, sizeof(path), "/tmp/jit-%d.dump", getpid());

	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);

	if (write(fd, header, sizeof(header)) < 0 ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		exit(1);
	return fd;
}

static uint8_t *jit_memory(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Runs two functions at one address, the first 3 times and the second 5 times. */
static int jit(char **)
{
	static const char first[] = "\x90\x90\xc3", second[] = "\xb9\x04\0\0\0\xff\xc9\x75\xfc\xc3";
	uint8_t *place = jit_memory(4096);
	int fd = jit_open();

	jit_load(fd, place, "jitted_first", first, sizeof(first) - 1);
	for (int i = 0; i < 3; i++)
		((void (*)(void))place)();
	usleep(1000);
	jit_load(fd, place, "jitted_second", second, sizeof(second) - 1);
	for (int i = 0; i < 5; i++)
		((void (*)(void))place)();
	return 0;
}

/* Generates 64 functions of 1 KiB, waits, and then calls each once. */
static int jit_much(char **arguments)
{
	char code[1024];
	uint8_t *place = jit_memory(64 * sizeof(code));
	int fd = jit_open();

	memset(code, 0x90, sizeof(code));
	code[sizeof(code) - 1] = (char)0xc3;
	for (size_t i = 0; i < 64; i++)
		jit_load(fd, place + i * sizeof(code), "jitted_long", code, sizeof(code));
	wait_then_count(arguments);
	for (size_t i = 0; i < 64; i++)
		((void (*)(void))(place + i * sizeof(code)))();
	return 0;
}

/* Loads a BPF program named "subject", and has the kernel run it so many times. */
static int bpf(char **arguments)
{
	struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, 7 },
				   { BPF_JMP | BPF_EXIT, 0, 0, 0, 0 } };
	union bpf_attr attr;
	uint8_t packet[64] = {};

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insn_cnt = 2;
	attr.insns = (uintptr_t)code;
	attr.license = (uintptr_t)"MIT";
	strcpy(attr.prog_name, "subject");

	long fd = syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = fd;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = number(arguments[0]);
	if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)) < 0)
		return 1;
	return wait_then_count(arguments);
}

/* Maps a file that nobody else can then open, as if its file system hung, and waits. */
static int hang(char **arguments)
{
	int fd = open(arguments[1], O_RDONLY), guard = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);

	if (fanotify_mark(guard, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, arguments[1]) < 0 ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		return 1;
	return wait_then_count(arguments);
}

/* Passes a byte back and forth with a child so many times. */
static int ping_pong(char **arguments)
{
	int there[2], back[2];
	char byte = 0;

	if (pipe(there) < 0 || pipe(back) < 0)
		return 1;

	pid_t child = fork();

	for (long i = number(arguments[0]); i > 0; i--)
		if (child ? write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1
			  : read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
			return 1;
	return child && waitpid(child, NULL, 0) < 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(char **arguments);
	} modes[] = { { "count", count },      { "wait", wait_then_count },
		      { "beat", beat },	       { "churn", churn },
		      { "crash", crash },      { "requests", requests },
		      { "spawn", spawn },      { "reload", reload },
		      { "jit", jit },	       { "bpf", bpf },
		      { "hang", hang },	       { "ping-pong", ping_pong },
		      { "jit-much", jit_much } };

	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(modes[0]); i++)
		if (strcmp(argv[1], modes[i].name) == 0)
			return modes[i].run(argv + 2);
	return 2;
}
