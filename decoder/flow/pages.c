#include "decoder/flow/pages.h"

#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define HUGE_PAGE_BYTES (2UL << 20)

static size_t whole_pages(size_t size)
{
	return (size + HUGE_PAGE_BYTES - 1) & -HUGE_PAGE_BYTES;
}

size_t pages_afford(size_t most, size_t entry_bytes, unsigned int share)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };

	getrlimit(RLIMIT_AS, &limit);
	return MIN(most, limit.rlim_cur / share / entry_bytes);
}

/* With small pages, most steps of the walker miss the TLB. The kernel gives huge ones only where they are
 * aligned. */
void *pages_reserve(size_t size)
{
	char *memory = mmap(NULL, whole_pages(size) + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		g_error("out of memory: cannot reserve %zu bytes of address space", size);

	size_t lead = -(uintptr_t)memory & (HUGE_PAGE_BYTES - 1);

	munmap(memory, lead);
	munmap(memory + lead + whole_pages(size), HUGE_PAGE_BYTES - lead);
	madvise(memory + lead, whole_pages(size), MADV_HUGEPAGE);
	return memory + lead;
}

void pages_release(void *pages, size_t size)
{
	munmap(pages, whole_pages(size));
}
