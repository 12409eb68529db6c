/* The threads and address spaces that state records add up to. One thread. */
#pragma once

#include "recorder/address_space.h"

typedef struct Processes Processes;

Processes *processes_new(void);
void processes_free(Processes *processes);

/* Follows a TASK, FORK, EXEC or EXIT record, and ignores others. */
void processes_apply(Processes *processes, const struct record *record);

/* NULL if the process is not known. PID_KERNEL always is. */
AddressSpace *processes_space(Processes *processes, int32_t pid);
/* The thread that is left when a process calls exec. */
int32_t processes_survivor(Processes *processes, int32_t pid);
/* Fills in the inner ids that are known for the record's thread. */
void processes_complete(Processes *processes, struct task_record *task);

/* Forgets all but the kernel. */
void processes_forget(Processes *processes);

/* Puts the records of a checkpoint. */
void processes_replay(Processes *processes, uint64_t tsc, struct record_sink sink);
