#include "recorder/unlisted_code.h"

#include <bpf/bpf.h>

#include "recorder/descriptor.h"

#define MAX_BPF_FUNCTIONS 512
/* Each page starts with this many breakpoints, and the next as many bytes hold its first thunks. */
#define FIRST_THUNK 32
#define CALL 0xe8
#define JUMP 0xe9
#define BRANCH_BYTES 5
#define INT3 0xcc
#define REX_B 0x41
#define INDIRECT 0xff
#define JUMP_TO_REGISTER 0xe0

static void program_add(int fd, GHashTable *listed, GArray *regions)
{
	uint64_t starts[MAX_BPF_FUNCTIONS] = {};
	uint32_t sizes[MAX_BPF_FUNCTIONS] = {};
	struct bpf_prog_info program = { .nr_jited_ksyms = MAX_BPF_FUNCTIONS,
					 .nr_jited_func_lens = MAX_BPF_FUNCTIONS,
					 .jited_ksyms = (uintptr_t)starts,
					 .jited_func_lens = (uintptr_t)sizes };

	if (bpf_obj_get_info_by_fd(fd, &program, &(uint32_t){ sizeof(program) }) < 0)
		return;
	for (size_t i = 0; i < MAX_BPF_FUNCTIONS && starts[i]; i++) {
		if (g_hash_table_contains(listed, GSIZE_TO_POINTER(starts[i])))
			continue;

		struct kernel_region region = { starts[i], starts[i] + sizes[i],
						g_strconcat("bpf_prog_", program.name, NULL), NULL };

		g_array_append_val(regions, region);
	}
}

void bpf_programs_add(GArray *regions)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < regions->len; i++)
		g_hash_table_add(listed,
				 GSIZE_TO_POINTER(g_array_index(regions, struct kernel_region, i).start));
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		AUTO_FD fd = bpf_prog_get_fd_by_id(id);

		if (fd >= 0)
			program_add(fd, listed, regions);
	}
}

GArray *thunk_pages_guess(struct bytes code, uint64_t start)
{
	GArray *pages = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (size_t end = BRANCH_BYTES; end <= code.size; end++) {
		const uint8_t *branch = code.data + end - BRANCH_BYTES;
		int32_t distance;

		if (*branch != CALL && *branch != JUMP)
			continue;
		memcpy(&distance, branch + 1, sizeof(distance));

		uint64_t target = start + end + distance, page = target - target % THUNK_PAGE_BYTES;

		if ((int64_t)target < 0 && target - start >= code.size &&
		    (target - page) / FIRST_THUNK == 1 && g_hash_table_add(seen, GSIZE_TO_POINTER(page)))
			g_array_append_val(pages, page);
	}
	return pages;
}

bool is_thunk_page(struct bytes page)
{
	if (page.size != THUNK_PAGE_BYTES)
		return false;
	for (size_t i = 0; i < FIRST_THUNK; i++)
		if (page.data[i] != INT3)
			return false;

	const uint8_t *jump = page.data + FIRST_THUNK + (page.data[FIRST_THUNK] == REX_B);

	return jump[0] == INDIRECT && (jump[1] & ~7) == JUMP_TO_REGISTER && jump[2] == INT3;
}
