/*
 * Writes one function and then another to the same address, runs each, and announces them in a jitdump.
 * They are those of libplugin-a.c and libplugin-b.c. The argument names the dump's clock.
 */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <x86intrin.h>

#include "tests/programs/marks.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_CODE_LOAD = 0,
	PAGE_BYTES = 4096,
};

struct jitdump_header {
	uint32_t magic, version, size_bytes, machine, padding, pid;
	uint64_t time, uses_tsc;
};

struct jitdump_load {
	uint32_t kind, size_bytes;
	uint64_t time;
	uint32_t pid, tid;
	uint64_t mapped_address, address, code_bytes, index;
};

static bool uses_tsc;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return uses_tsc ? __rdtsc() : time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static int open_dump(void)
{
	struct jitdump_header header = { JITDUMP_MAGIC, 1,     sizeof(header), EM_X86_64, 0,
					 getpid(),	now(), uses_tsc };
	char path[32];

	snprintf(path, sizeof(path), "/tmp/jit-%d.dump", getpid());

	int fd = open(path, O_CREAT | O_TRUNC | O_RDWR, 0600);

	/* The executable mapping is how profilers learn of the file. */
	if (write(fd, &header, sizeof(header)) < 0 ||
	    mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		err(1, "cannot make %s", path);
	return fd;
}

static void compile_and_run(int dump, void *page, const char *name, const char *code, size_t code_bytes)
{
	static uint64_t index;
	struct jitdump_load load = {
		.kind = JITDUMP_CODE_LOAD,
		.size_bytes = sizeof(load) + strlen(name) + 1 + code_bytes,
		.time = now(),
		.pid = getpid(),
		.tid = gettid(),
		.mapped_address = (uintptr_t)page,
		.address = (uintptr_t)page,
		.code_bytes = code_bytes,
		.index = index++,
	};
	struct iovec parts[] = { { &load, sizeof(load) },
				 { (void *)name, strlen(name) + 1 },
				 { page, code_bytes } };

	memcpy(page, code, code_bytes);
	if (writev(dump, parts, 3) < 0)
		err(1, "cannot announce %s", name);
	((void (*)(void))page)();
	/* The dump's clock is not the trace's: leave room for the error in converting it. */
	usleep(2000);
}

int main(int argc, char **argv)
{
	static const char straight[] = "\x90\x90\x90\xc3";
	static const char looping[] = "\xb8\x02\x00\x00\x00\xff\xc8\x75\xfc\xc3";
	void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (argc != 2)
		errx(2, "usage: tiny-jit monotonic|tsc");
	uses_tsc = strcmp(argv[1], "tsc") == 0;

	int dump = open_dump();

	compile_and_run(dump, page, "plugin_a", straight, sizeof(straight) - 1);
	compile_and_run(dump, page, "plugin_b", looping, sizeof(looping) - 1);
	tell(uses_tsc ? "tsc_tid" : "monotonic_tid", gettid());
	tell(uses_tsc ? "tsc_address" : "monotonic_address", (long)page);
	return 0;
}
