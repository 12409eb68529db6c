/* The tasks, mappings and code of a cut. */
#include "decoder/formats/cut/cut.h"

struct copier {
	const struct cut *cut;
	bool masks; /* other threads must leave no trace */
	GHashTable *pids; /* of the processes that stay, and of those that they have their mappings from */
	GHashTable *contents; /* the new id of each Content */
};

static const struct record *record_at(const struct cut *cut, size_t index)
{
	return &g_array_index(cut->trace->state, struct record, index);
}

static const struct thread *thread_at(const struct copier *copier, int32_t pid, int32_t tid, uint64_t tsc)
{
	return tasks_find(copier->cut->trace->tasks, 0, pid, tid, tsc);
}

static bool stays(const struct copier *copier, int32_t pid, int32_t tid, uint64_t tsc)
{
	return selection_has_thread(copier->cut->selection, thread_at(copier, pid, tid, tsc));
}

static bool has_pid(const struct copier *copier, int32_t pid)
{
	return !copier->masks || pid == PID_KERNEL ||
	       g_hash_table_contains(copier->pids, GINT_TO_POINTER(pid));
}

static void find_pids(const struct copier *copier)
{
	g_autoptr(GPtrArray) threads = tasks_list(copier->cut->trace->tasks);

	for (size_t i = 0; i < threads->len; i++) {
		const struct thread *thread = threads->pdata[i];

		if (selection_has_thread(copier->cut->selection, thread))
			g_hash_table_add(copier->pids, GINT_TO_POINTER(thread->process->pid));
	}
	for (size_t i = copier->cut->trace->state->len; i-- > 0;) {
		const struct record *record = record_at(copier->cut, i);

		if (record->kind == RECORD_FORK && has_pid(copier, record->fork.pid))
			g_hash_table_add(copier->pids, GINT_TO_POINTER(record->fork.parent_pid));
	}
}

/* The kernel's symbols name every tenant's BPF programs. */
static GByteArray *without_bpf_symbols(struct bytes text)
{
	GByteArray *kept = g_byte_array_sized_new(text.size);

	for (struct reader r = reader_over(text, "symbols"); reader_left(&r);) {
		const uint8_t *start = text.data + r.offset, *end = memchr(start, '\n', reader_left(&r));
		struct bytes line = reader_bytes(&r, end ? (size_t)(end + 1 - start) : reader_left(&r));

		if (!memmem(line.data, line.size, "[bpf]", strlen("[bpf]")))
			g_byte_array_append(kept, line.data, line.size);
	}
	return kept;
}

static struct content_id copy_content(const struct copier *copier, Content *content, bool is_symbols)
{
	const struct content_id *known = g_hash_table_lookup(copier->contents, content);

	if (known || !content)
		return known ? *known : (struct content_id){};

	struct bytes bytes = content_read(content, 0, content_size(content));
	g_autoptr(GByteArray) masked = is_symbols && copier->masks ? without_bpf_symbols(bytes) : NULL;
	struct content_id id = draft_add_content(
		copier->cut->draft, masked ? (struct bytes){ masked->data, masked->len } : bytes);

	g_hash_table_insert(copier->contents, content, g_memdup2(&id, sizeof(id)));
	return id;
}

static bool take_image(const struct copier *copier, struct record *record)
{
	const struct image *image = usage_image_of(copier->cut->usage, record);

	if (!image && !content_id_is_none(record->image.content))
		record->image.missing = "it did not run in what was cut out";
	record->image.content = copy_content(copier, image ? image->content : NULL, false);
	record->image.symbols = copy_content(copier, image ? image->symbols : NULL, true);
	return image || !copier->masks;
}

/* A new thread has its parent's name, which the cut may not hold. */
static void add_fork(const struct copier *copier, const struct record *record)
{
	const struct fork_record *fork = &record->fork;
	const struct thread *thread = thread_at(copier, fork->pid, fork->tid, record->tsc);
	struct record masked = *record;

	if (!stays(copier, fork->parent_pid, fork->parent_tid, record->tsc))
		masked.fork.parent_tid = TID_UNKNOWN;
	if (stays(copier, fork->pid, fork->tid, record->tsc) ||
	    (fork->pid == fork->tid && has_pid(copier, fork->pid)))
		draft_add_state(copier->cut->draft, &masked);
	if (selection_has_thread_at(copier->cut->selection, thread, record->tsc))
		draft_add_state(
			copier->cut->draft,
			&(struct record){ .kind = RECORD_TASK,
					  .tsc = record->tsc,
					  .task = { fork->pid, fork->tid,
						    .comm = thread_identity(thread, record->tsc)->comm } });
}

static bool take_trigger(const struct copier *copier, const struct record *record)
{
	const struct trigger_record *trigger = &record->trigger;
	const Manifest *source = copier->cut->trace->manifest;

	if (trigger->tid != TID_UNKNOWN && !stays(copier, trigger->pid, trigger->tid, record->tsc))
		return false;
	if (strcmp(trigger->text, source->trigger) == 0)
		manifest_set(&draft_manifest(copier->cut->draft)->trigger, source->trigger);
	return true;
}

static bool belongs(const struct copier *copier, const struct record *record)
{
	const struct cut *cut = copier->cut;

	switch (record->kind) {
	case RECORD_TASK:
		return selection_has_thread_at(
			cut->selection, thread_at(copier, record->task.pid, record->task.tid, record->tsc),
			record->tsc);
	case RECORD_FORK:
		add_fork(copier, record);
		return false;
	case RECORD_EXEC:
		return has_pid(copier, record->exec.pid);
	case RECORD_EXIT:
		return stays(copier, record->exit.pid, record->exit.tid, record->tsc);
	case RECORD_MAP:
		return has_pid(copier, record->map.pid) && usage_image_of(cut->usage, record);
	case RECORD_CODE:
		return has_pid(copier, record->code.pid) &&
		       ((record->code.pid == PID_KERNEL && !*record->code.name) ||
			usage_image_of(cut->usage, record));
	case RECORD_SIGNAL:
		return stays(copier, record->signal.pid, record->signal.tid, record->tsc);
	case RECORD_TRIGGER:
		return take_trigger(copier, record);
	default:
		return record->kind == RECORD_CLOCK || record->kind == RECORD_LOSS;
	}
}

void cut_copy_state(const struct cut *cut, uint64_t end_tsc)
{
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) contents = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const struct copier copier = { cut, selection_picks_threads(cut->selection), pids, contents };

	if (copier.masks)
		find_pids(&copier);
	for (size_t i = 0; i < cut->trace->state->len; i++) {
		struct record record = *record_at(cut, i);
		/* The first name and the first reading of the clock hold for all earlier time too. */
		bool matters = record.tsc <= end_tsc || record.kind == RECORD_CLOCK ||
			       record.kind == RECORD_TASK || record.kind == RECORD_EXEC ||
			       record.kind == RECORD_FORK;

		if (record.kind == RECORD_IMAGE ? take_image(&copier, &record)
						: matters && (!copier.masks || belongs(&copier, &record)))
			draft_add_state(cut->draft, &record);
	}
}
