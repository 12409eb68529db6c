/* Finds the kernel's code, and the names in it, in the text of /proc/kallsyms. */
#pragma once

#include "bundle/reader.h"

/* A stretch of code with one owner. Its end is only a bound, except for the kernel's own. */
struct kernel_region {
	uint64_t start, end;
	char *name; /* "[kernel]", "[ext4]", or the symbol of generated code */
	GBytes *symbols; /* its lines; NULL for generated code: a BPF program or a trampoline */
};

struct kallsyms {
	GArray *regions; /* none if the addresses are hidden */
	uint64_t stack_switch_ip;
};

struct kallsyms kallsyms_parse(struct bytes text);
void kallsyms_clear(struct kallsyms *kallsyms);
