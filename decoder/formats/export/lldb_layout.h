/* LLDB gives a process one fixed list of modules. A layout is such a list, grown as the code runs. */
#pragma once

#include "decoder/flow/trace.h"
#include "decoder/formats/export/folder.h"

struct lldb_module {
	const char *file; /* in the folder */
	uint64_t start, end;
	struct mapping mapping; /* the first that ran in it */
};

struct lldb_layout {
	const struct process *process;
	GTree *modules; /* struct lldb_module, by start */
	GHashTable *module_by_file;
	GHashTable *placements; /* that the modules hold */
	uint64_t insns;
	uint64_t pid;
};

struct lldb_layout *lldb_layout_new(const struct process *process);
void lldb_layout_free(struct lldb_layout *layout);

/* Adds the code that ran at `tsc`. Returns false if it has taken the place of code that the layout has. */
bool lldb_layout_add(struct lldb_layout *layout, Folder *folder, const struct placement *placement,
		     uint64_t tsc);
