/* Finds kernel code that runs all the time and that /proc/kallsyms does not list. */
#pragma once

#include "recorder/kallsyms.h"

#define THUNK_PAGE_BYTES 4096

/* Adds the BPF programs that `regions` lacks. With net.core.bpf_jit_harden that is all, ours too. */
void bpf_programs_add(GArray *regions);

/*
 * Against Indirect Target Selection (Cascade Lake, Ice Lake and others), the kernel sends half of its
 * indirect branches through thunks on pages of their own. These are the pages, as uint64_t, that `code` at
 * `start` seems to branch to in that way. Only is_thunk_page() can tell.
 */
GArray *thunk_pages_guess(struct bytes code, uint64_t start);
bool is_thunk_page(struct bytes page);
