#include "decoder/schedule/tasks.h"

#include "bundle/search.h"

/* From `tsc` on, a tid means this thread. */
struct binding {
	uint64_t tsc;
	struct thread *thread;
};

struct Tasks {
	GMutex lock; /* for threads that are made on the spot */
	GPtrArray *threads, *processes;
	GHashTable *bindings; /* tid -> array of struct binding, oldest first */
	GHashTable *process_by_pid; /* the latest */
	GHashTable *strangers; /* tid -> a thread that no record describes */
	GHashTable *idlers; /* by lane */
	GStringChunk *names;
	Space *kernel;
};

static struct identity *identity_at(const struct thread *thread, size_t index)
{
	return &g_array_index(thread->identities, struct identity, index);
}

const struct identity *thread_identity(const struct thread *thread, uint64_t tsc)
{
	return identity_at(
		thread, FIRST_WHERE(i, thread->identities->len - 1, identity_at(thread, i + 1)->tsc > tsc));
}

static const struct identity *last_identity(const struct thread *thread)
{
	return identity_at(thread, thread->identities->len - 1);
}

int thread_compare(const struct thread *a, const struct thread *b)
{
	return COMPARE(a->process->pid, b->process->pid) ?: COMPARE(last_identity(a)->tid, last_identity(b)->tid) ?:
	       COMPARE(a->born_tsc, b->born_tsc) ?: COMPARE(a->idle_lane, b->idle_lane) ?:
	       COMPARE(identity_at(a, 0)->tid, identity_at(b, 0)->tid) ?: COMPARE(identity_at(a, 0)->tsc, identity_at(b, 0)->tsc);
}

static void thread_free(void *thread)
{
	g_array_unref(((struct thread *)thread)->identities);
	g_free(thread);
}

static void process_free(void *process)
{
	space_free(((struct process *)process)->space);
	g_free(process);
}

Tasks *tasks_new(void)
{
	Tasks *tasks = g_new(Tasks, 1);

	g_mutex_init(&tasks->lock);
	tasks->threads = g_ptr_array_new_with_free_func(thread_free);
	tasks->processes = g_ptr_array_new_with_free_func(process_free);
	tasks->bindings = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	tasks->process_by_pid = g_hash_table_new(NULL, NULL);
	tasks->strangers = g_hash_table_new(NULL, NULL);
	tasks->idlers = g_hash_table_new(NULL, NULL);
	tasks->names = g_string_chunk_new(256);
	tasks->kernel = space_new(NULL, 0);
	return tasks;
}

void tasks_free(Tasks *tasks)
{
	if (!tasks)
		return;
	g_mutex_clear(&tasks->lock);
	g_ptr_array_unref(tasks->threads);
	g_ptr_array_unref(tasks->processes);
	g_hash_table_unref(tasks->bindings);
	g_hash_table_unref(tasks->process_by_pid);
	g_hash_table_unref(tasks->strangers);
	g_hash_table_unref(tasks->idlers);
	g_string_chunk_free(tasks->names);
	space_free(tasks->kernel);
	g_free(tasks);
}

Space *tasks_kernel_space(const Tasks *tasks)
{
	return tasks->kernel;
}

static struct process *process_add(Tasks *tasks, int32_t pid, Space *space)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){ .pid = pid, .space = space };
	g_ptr_array_add(tasks->processes, process);
	g_hash_table_insert(tasks->process_by_pid, GINT_TO_POINTER(pid), process);
	return process;
}

static struct process *process_named(Tasks *tasks, int32_t pid)
{
	return g_hash_table_lookup(tasks->process_by_pid, GINT_TO_POINTER(pid))
		       ?: process_add(tasks, pid, space_new(NULL, 0));
}

static struct thread *thread_add(Tasks *tasks, struct process *process, struct identity identity)
{
	struct thread *thread = g_new(struct thread, 1);

	*thread = (struct thread){ .index = tasks->threads->len,
				   .process = process,
				   .exit_tsc = UINT64_MAX,
				   .identities = g_array_new(FALSE, FALSE, sizeof(struct identity)) };
	g_array_append_val(thread->identities, identity);
	g_ptr_array_add(tasks->threads, thread);
	return thread;
}

static void rename_thread(struct thread *thread, struct identity identity)
{
	const struct identity *last = last_identity(thread);

	if (last->tid != identity.tid || strcmp(last->comm, identity.comm) != 0)
		g_array_append_val(thread->identities, identity);
}

static void bind(Tasks *tasks, int32_t tid, uint64_t tsc, struct thread *thread)
{
	GArray *bindings = g_hash_table_lookup(tasks->bindings, GINT_TO_POINTER(tid));

	if (!bindings) {
		bindings = g_array_new(FALSE, FALSE, sizeof(struct binding));
		g_hash_table_insert(tasks->bindings, GINT_TO_POINTER(tid), bindings);
	}
	g_array_append_vals(bindings, &(struct binding){ tsc, thread }, 1);
}

static struct thread *bound_thread(const Tasks *tasks, int32_t tid, uint64_t tsc)
{
	const GArray *bindings = g_hash_table_lookup(tasks->bindings, GINT_TO_POINTER(tid));
	size_t count =
		bindings ? FIRST_WHERE(i, bindings->len, g_array_index(bindings, struct binding, i).tsc > tsc)
			 : 0;

	return count ? g_array_index(bindings, struct binding, count - 1).thread : NULL;
}

/* The first that is heard of a tid, unless it is a fork, holds for all earlier time too. */
static struct thread *existing_thread(Tasks *tasks, int32_t pid, struct identity identity)
{
	struct thread *former = bound_thread(tasks, identity.tid, identity.tsc);

	if (former && former->process->pid == pid)
		return former;

	struct thread *thread = thread_add(tasks, process_named(tasks, pid), identity);

	thread->born_tsc = former ? identity.tsc : 0;
	bind(tasks, identity.tid, thread->born_tsc, thread);
	return thread;
}

static void apply_task(Tasks *tasks, uint64_t tsc, const struct task_record *task)
{
	struct identity identity = { tsc, task->tid, task->comm };
	struct thread *thread = existing_thread(tasks, task->pid, identity);

	rename_thread(thread, identity);
	thread->inner_tid = task->inner_tid ?: thread->inner_tid;
	thread->process->inner_pid = task->inner_pid ?: thread->process->inner_pid;
}

static void apply_fork(Tasks *tasks, uint64_t tsc, const struct fork_record *fork)
{
	const struct thread *parent = bound_thread(tasks, fork->parent_tid, tsc);
	struct process *process = process_named(tasks, fork->tid == fork->pid ? fork->parent_pid : fork->pid);

	if (fork->tid == fork->pid)
		process = process_add(tasks, fork->pid, space_new(process->space, tsc));

	struct thread *thread =
		thread_add(tasks, process,
			   (struct identity){ tsc, fork->tid, parent ? last_identity(parent)->comm : "" });

	thread->born_tsc = tsc;
	bind(tasks, fork->tid, tsc, thread);
}

/* A thread that is not the leader trades ids with the leader, which is dying (de_thread in fs/exec.c). */
static void apply_exec(Tasks *tasks, uint64_t tsc, const struct exec_record *exec)
{
	struct thread *thread = existing_thread(tasks, exec->pid, (struct identity){ tsc, exec->tid, "" });
	struct thread *leader = bound_thread(tasks, exec->pid, tsc);

	space_clear(thread->process->space, tsc);
	if (leader == thread)
		return;
	rename_thread(thread, (struct identity){ tsc, exec->pid, last_identity(thread)->comm });
	bind(tasks, exec->pid, tsc, thread);
	if (leader) {
		leader->heir = thread;
		bind(tasks, exec->tid, tsc, leader);
	}
}

static Space *space_of(Tasks *tasks, int32_t pid)
{
	return pid == PID_KERNEL ? tasks->kernel : process_named(tasks, pid)->space;
}

void tasks_apply(Tasks *tasks, Images *images, const struct record *record)
{
	switch (record->kind) {
	case RECORD_TASK:
		if (record->task.tid > TID_IDLE)
			apply_task(tasks, record->tsc, &record->task);
		break;
	case RECORD_FORK:
		apply_fork(tasks, record->tsc, &record->fork);
		break;
	case RECORD_EXEC:
		apply_exec(tasks, record->tsc, &record->exec);
		break;
	case RECORD_EXIT:
		existing_thread(tasks, record->exit.pid,
				(struct identity){ record->tsc, record->exit.tid, "" })
			->exit_tsc = record->tsc;
		break;
	case RECORD_MAP:
		space_map(space_of(tasks, record->map.pid), record->tsc, record->map.start,
			  record->map.size_bytes, images_find(images, record->map.image), record->map.offset);
		break;
	case RECORD_CODE:
		space_map(space_of(tasks, record->code.pid), record->tsc, record->code.start,
			  record->code.bytes.size, images_add_code(images, &record->code), 0);
		break;
	default:
		break;
	}
}

static struct thread *idle_thread(Tasks *tasks, uint32_t lane)
{
	struct thread *thread = g_hash_table_lookup(tasks->idlers, GUINT_TO_POINTER(lane));

	if (thread)
		return thread;

	g_autofree char *comm = g_strdup_printf("swapper/%u", lane);

	thread = thread_add(tasks, process_named(tasks, 0),
			    (struct identity){ 0, TID_IDLE, g_string_chunk_insert(tasks->names, comm) });
	thread->idle = true;
	thread->idle_lane = lane;
	g_hash_table_insert(tasks->idlers, GUINT_TO_POINTER(lane), thread);
	return thread;
}

/* Its process is the one that had the pid then, not a later one whose code would be a guess. */
static struct process *stranger_process(Tasks *tasks, int32_t pid, uint64_t tsc)
{
	const struct thread *leader = bound_thread(tasks, pid, tsc);

	if (leader && leader->process->pid == pid)
		return leader->process;
	if (bound_thread(tasks, pid, UINT64_MAX))
		return process_add(tasks, pid, space_new(NULL, 0));
	return process_named(tasks, pid);
}

const struct thread *tasks_find(Tasks *tasks, uint32_t lane, int32_t pid, int32_t tid, uint64_t tsc)
{
	if (tid < TID_IDLE)
		return NULL;

	struct thread *thread = tid == TID_IDLE ? NULL : bound_thread(tasks, tid, tsc);

	if (thread)
		return thread;

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tasks->lock);

	if (tid == TID_IDLE)
		return idle_thread(tasks, lane);

	/* A wakeup names no process. What it makes is kept apart, so that the order of the questions is of no
	 * account. */
	void *key = GINT_TO_POINTER(pid < 0 ? -tid : tid);

	thread = g_hash_table_lookup(tasks->strangers, key);
	if (!thread) {
		thread = thread_add(tasks, stranger_process(tasks, MAX(pid, TID_UNKNOWN), tsc),
				    (struct identity){ 0, tid, "" });
		g_hash_table_insert(tasks->strangers, key, thread);
	}
	return thread;
}

static int thread_pointer_compare(const void *a, const void *b)
{
	return thread_compare(*(const struct thread *const *)a, *(const struct thread *const *)b);
}

GPtrArray *tasks_list(Tasks *tasks)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tasks->lock);
	GPtrArray *list = g_ptr_array_new();

	g_ptr_array_extend(list, tasks->threads, NULL, NULL);
	g_ptr_array_sort(list, thread_pointer_compare);
	return list;
}
