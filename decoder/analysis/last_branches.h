/* The last branches that a thread took in user code. */
#pragma once

#include "decoder/flow/id.h"
#include "decoder/threads/workers.h"

struct taken_branch {
	struct id id;
	uint64_t tsc;
	enum node_kind kind;
	uint32_t times; /* in a row; the id and the time are those of the last */
	uint64_t from_ip, to_ip; /* a system call leads to 0 */
};

struct last_branches {
	GArray *taken; /* struct taken_branch, oldest first */
	bool faulted; /* an interrupt or a fault came after the last instruction, rather than a system call */
	bool called_fault; /* and that instruction branched through a pointer; a retpoline does so by
			      returning */
	struct id last_id; /* of the last instruction */
	uint64_t ip; /* of the instruction that faulted, or else of the last one */
};

/* Those between the two times. With a `return_ip`, they end at the last call that should return there. */
struct last_branches last_branches_find(Workers *workers, const struct thread *thread, uint64_t from_tsc,
					uint64_t to_tsc, uint64_t return_ip, size_t count);
