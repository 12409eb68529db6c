#include "recorder/processes.h"

#include "bpf/events.h"

struct thread {
	int32_t tid, inner_pid, inner_tid;
	char comm[COMM_BYTES];
};

struct process {
	int32_t pid;
	GHashTable *threads;
	AddressSpace *space;
};

struct Processes {
	GHashTable *by_pid;
};

static void process_free(void *data)
{
	struct process *process = data;

	g_hash_table_unref(process->threads);
	address_space_free(process->space);
	g_free(process);
}

static struct process *process_add(Processes *processes, int32_t pid, const struct process *parent)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){ pid, g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free),
				     parent ? address_space_copy(parent->space) : address_space_new() };
	g_hash_table_replace(processes->by_pid, &process->pid, process);
	return process;
}

static struct process *process_find(Processes *processes, int32_t pid)
{
	return g_hash_table_lookup(processes->by_pid, &pid);
}

static struct thread *thread_find(Processes *processes, int32_t pid, int32_t tid)
{
	struct process *process = process_find(processes, pid);

	return process ? g_hash_table_lookup(process->threads, &tid) : NULL;
}

static void thread_put(Processes *processes, int32_t pid, struct thread thread, const char *comm)
{
	struct process *process = process_find(processes, pid) ?: process_add(processes, pid, NULL);
	struct thread *copy = g_memdup2(&thread, sizeof(thread));

	g_strlcpy(copy->comm, comm, sizeof(copy->comm));
	g_hash_table_replace(process->threads, &copy->tid, copy);
}

Processes *processes_new(void)
{
	Processes *processes = g_new(Processes, 1);

	processes->by_pid = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, process_free);
	process_add(processes, PID_KERNEL, NULL);
	return processes;
}

void processes_free(Processes *processes)
{
	if (!processes)
		return;
	g_hash_table_unref(processes->by_pid);
	g_free(processes);
}

static void fork_apply(Processes *processes, const struct fork_record *fork)
{
	const struct thread *parent = thread_find(processes, fork->parent_pid, fork->parent_tid);

	if (fork->pid != fork->parent_pid && fork->pid == fork->tid)
		process_add(processes, fork->pid, process_find(processes, fork->parent_pid));
	thread_put(processes, fork->pid, (struct thread){ .tid = fork->tid }, parent ? parent->comm : "");
}

static void exec_apply(Processes *processes, const struct exec_record *exec)
{
	const struct thread *caller = thread_find(processes, exec->pid, exec->tid);
	struct thread old = caller ? *caller : (struct thread){};

	process_add(processes, exec->pid, NULL);
	thread_put(processes, exec->pid, (struct thread){ exec->pid, old.inner_pid, old.inner_pid, "" },
		   old.comm);
}

static void exit_apply(Processes *processes, const struct exit_record *exit)
{
	struct process *process = process_find(processes, exit->pid);

	if (process && g_hash_table_remove(process->threads, &exit->tid) &&
	    !g_hash_table_size(process->threads))
		g_hash_table_remove(processes->by_pid, &exit->pid);
}

void processes_apply(Processes *processes, const struct record *record)
{
	const struct task_record *task = &record->task;

	if (record->kind == RECORD_TASK)
		thread_put(processes, task->pid,
			   (struct thread){ task->tid, task->inner_pid, task->inner_tid, "" }, task->comm);
	else if (record->kind == RECORD_FORK)
		fork_apply(processes, &record->fork);
	else if (record->kind == RECORD_EXEC)
		exec_apply(processes, &record->exec);
	else if (record->kind == RECORD_EXIT)
		exit_apply(processes, &record->exit);
}

AddressSpace *processes_space(Processes *processes, int32_t pid)
{
	struct process *process = process_find(processes, pid);

	return process ? process->space : NULL;
}

int32_t processes_survivor(Processes *processes, int32_t pid)
{
	struct process *process = process_find(processes, pid);
	GHashTableIter iterator;
	int32_t *tid;

	if (!process || g_hash_table_size(process->threads) != 1)
		return pid;
	g_hash_table_iter_init(&iterator, process->threads);
	g_hash_table_iter_next(&iterator, (void **)&tid, NULL);
	return *tid;
}

void processes_complete(Processes *processes, struct task_record *task)
{
	const struct thread *thread = thread_find(processes, task->pid, task->tid);

	if (thread && !task->inner_tid) {
		task->inner_pid = thread->inner_pid;
		task->inner_tid = thread->inner_tid;
	}
}

static gboolean is_user_process(void *pid, [[maybe_unused]] void *process, void *)
{
	return *(const int32_t *)pid != PID_KERNEL;
}

void processes_forget(Processes *processes)
{
	g_hash_table_foreach_remove(processes->by_pid, is_user_process, NULL);
}

void processes_replay(Processes *processes, uint64_t tsc, struct record_sink sink)
{
	GHashTableIter all, threads;

	g_hash_table_iter_init(&all, processes->by_pid);
	for (struct process *process; g_hash_table_iter_next(&all, NULL, (void **)&process);) {
		g_hash_table_iter_init(&threads, process->threads);
		for (struct thread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);)
			sink_put(sink,
				 (struct record){ RECORD_TASK, tsc,
						  .task = { process->pid, thread->tid, thread->inner_pid,
							    thread->inner_tid, thread->comm } });
		address_space_replay(process->space, process->pid, tsc, sink);
	}
}
