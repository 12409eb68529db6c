/* The last branches that a thread took in user code. */
#pragma once

#include "decoder/flow/id.h"
#include "decoder/threads/workers.h"

struct taken_branch {
	struct id id;
	uint64_t tsc;
	enum node_kind kind;
	uint64_t from_ip, to_ip; /* a system call leads to 0 */
};

struct last_branches {
	GArray *taken; /* struct taken_branch, oldest first */
	bool faulted; /* an interrupt or a fault came after the last instruction, rather than a system call */
	bool landed_on_fault; /* and that instruction was the last of these branches */
	struct id last_id; /* of the last instruction */
	uint64_t ip; /* of the instruction that faulted, or else of the last one */
};

/* Those between the two times. `last`, if not NULL, is the id of the instruction or event to end at. */
struct last_branches last_branches_find(Workers *workers, const struct thread *thread, uint64_t from_tsc,
					uint64_t to_tsc, const struct id *last, size_t count);
