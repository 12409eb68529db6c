/* Threads and processes. Ids are reused and change at exec, so a thread is an object and not a number. */
#pragma once

#include "decoder/code/space.h"

typedef struct Tasks Tasks;

struct process {
	int32_t pid;
	int32_t inner_pid; /* in its own pid namespace, or 0 */
	Space *space;
};

/* What a thread was called from `tsc` on. */
struct identity {
	uint64_t tsc;
	int32_t tid;
	const char *comm; /* "" if unknown; not yet printable */
};

struct thread {
	uint32_t index; /* dense, for tables. It can depend on the number of workers: never print or sort by
			   it */
	struct process *process;
	int32_t inner_tid;
	bool idle; /* each lane has its own idle thread, with pid and tid 0 */
	uint32_t idle_lane;
	uint64_t born_tsc; /* 0 if it was there before the trace */
	uint64_t exit_tsc; /* UINT64_MAX if it outlived it */
	const struct thread *heir; /* the thread that took its id at an exec, or NULL */
	GArray *identities; /* struct identity, oldest first; never empty */
};

const struct identity *thread_identity(const struct thread *thread, uint64_t tsc);
/* A total order that is the same in every run: by pid, last tid and birth. */
int thread_compare(const struct thread *a, const struct thread *b);

Tasks *tasks_new(void);
void tasks_free(Tasks *tasks);

/* Takes the state records in time order, on one thread. Their strings must outlive `tasks`. */
void tasks_apply(Tasks *tasks, Images *images, const struct record *record);

Space *tasks_kernel_space(const Tasks *tasks);

/*
 * The thread that had `tid` at `tsc`; NULL only for TID_UNKNOWN. One that no record describes is made on the
 * spot, in process `pid` if that is known. Any thread may ask, and the answer lives as long as `tasks`.
 */
const struct thread *tasks_find(Tasks *tasks, uint32_t lane, int32_t pid, int32_t tid, uint64_t tsc);

/* The threads known so far, in the order of thread_compare(). */
GPtrArray *tasks_list(Tasks *tasks);
