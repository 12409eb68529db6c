#include "decoder/formats/export/rows.h"

struct key {
	const void *owner; /* a process, a thread or NULL */
	const char *purpose;
	uint32_t number;
};

struct entry {
	struct key key;
	struct row row;
};

struct Rows {
	const Trace *trace;
	uint64_t tsc;
	Captions *captions;
	struct viewer *viewer;
	GHashTable *entries;
	GHashTable *used_pids, *used_tids;
	GHashTable *leaders; /* from a process to the thread that it is named after */
	int lane_digits;
};

static guint key_hash(const void *data)
{
	const struct key *key = data;

	return g_direct_hash(key->owner) + g_str_hash(key->purpose) + key->number;
}

static gboolean key_equal(const void *left, const void *right)
{
	const struct key *a = left, *b = right;

	return a->owner == b->owner && a->number == b->number && g_str_equal(a->purpose, b->purpose);
}

Rows *rows_new(const Trace *trace, uint64_t tsc, Captions *captions, struct viewer *viewer)
{
	const GArray *lanes = trace->lanes;
	Rows *rows = g_new(Rows, 1);

	*rows = (Rows){ trace,
			tsc,
			captions,
			viewer,
			g_hash_table_new_full(key_hash, key_equal, g_free, NULL),
			g_hash_table_new(NULL, NULL),
			g_hash_table_new(NULL, NULL),
			leaders_find(trace, tsc),
			g_snprintf(NULL, 0, "%u",
				   lanes->len ? g_array_index(lanes, uint32_t, lanes->len - 1) : 0) };
	return rows;
}

void rows_free(Rows *rows)
{
	if (!rows)
		return;
	g_hash_table_unref(rows->entries);
	g_hash_table_unref(rows->used_pids);
	g_hash_table_unref(rows->used_tids);
	g_hash_table_unref(rows->leaders);
	g_free(rows);
}

static const struct row *find(const Rows *rows, struct key key)
{
	const struct entry *entry = g_hash_table_lookup(rows->entries, &key);

	return entry ? &entry->row : NULL;
}

/* An id that is not known becomes a spare one. */
static const struct row *declare(Rows *rows, struct key key, struct row row)
{
	struct entry *entry = g_new(struct entry, 1);

	row.number = g_hash_table_size(rows->entries) + 1;
	row.pid = row.parent ? row.parent->pid : row.pid > 0 ? row.pid : FIRST_SPARE_ID + (int32_t)row.number;
	row.tid = row.tid > 0 ? row.tid : FIRST_SPARE_ID + (int32_t)row.number;
	row.reuses_id = row.parent ? !g_hash_table_add(rows->used_tids, GINT_TO_POINTER(row.tid))
				   : !g_hash_table_add(rows->used_pids, GINT_TO_POINTER(row.pid));
	*entry = (struct entry){ key, row };
	g_hash_table_add(rows->entries, entry);
	rows->viewer->declare(rows->viewer, &entry->row);
	return &entry->row;
}

static const struct row *declare_extra(Rows *rows, struct key key, const struct row *parent,
				       const struct caption *name)
{
	return declare(rows, key, (struct row){ ROW_EXTRA, .parent = parent, .name = name });
}

static const struct row *group_row(Rows *rows)
{
	struct key key = { .purpose = "group" };

	return find(rows, key)
		       ?: declare(rows, key,
				  (struct row){ ROW_GROUP, .name = caption_of(rows->captions, "Machine") });
}

const struct row *row_of_machine(Rows *rows, const char *name)
{
	struct key key = { .purpose = name };

	return find(rows, key) ?: declare_extra(rows, key, group_row(rows), caption_of(rows->captions, name));
}

/* Viewers sort rows by name, so the numbers are padded. */
const struct row *row_of_lane(Rows *rows, uint32_t lane, const char *purpose)
{
	struct key key = { rows->trace, purpose, lane };

	return find(rows, key)
		       ?: declare_extra(rows, key, group_row(rows),
					caption_printf(rows->captions, "%s %0*u%s%s",
						       rows->trace->manifest->per_thread ? "Lane" : "CPU",
						       rows->lane_digits, lane, *purpose ? " " : "",
						       purpose));
}

static const struct row *process_row(Rows *rows, const struct thread *thread)
{
	const struct thread *leader = g_hash_table_lookup(rows->leaders, thread->process) ?: thread;
	struct key key = { thread->process, "", 0 };

	return find(rows, key)
		       ?: declare(rows, key,
				  (struct row){
					  ROW_PROCESS, .pid = thread->process->pid,
					  .name = caption_of_thread(rows->captions, leader, rows->tsc) });
}

static const struct row *thread_row(Rows *rows, const struct thread *thread)
{
	struct key key = { thread, "", 0 };

	if (thread->idle)
		return row_of_lane(rows, thread->idle_lane, "idle");
	return find(rows, key)
		       ?: declare(rows, key,
				  (struct row){
					  ROW_THREAD, .parent = process_row(rows, thread),
					  .tid = thread_identity(thread, rows->tsc)->tid,
					  .name = caption_of_thread(rows->captions, thread, rows->tsc) });
}

static const struct row *declare_beside(Rows *rows, struct key key, const char *what)
{
	const struct row *own = thread_row(rows, key.owner);

	if (own->kind == ROW_THREAD)
		return declare_extra(
			rows, key, own,
			caption_printf(rows->captions, "%s %d %s", own->name->text, own->tid, what));
	return declare_extra(rows, key, own->parent,
			     caption_printf(rows->captions, "%s %s", own->name->text, what));
}

const struct row *row_of_thread(Rows *rows, const struct thread *thread, const char *purpose)
{
	struct key key = { thread, purpose, 0 };

	return find(rows, key) ?: declare_beside(rows, key, purpose);
}

const struct row *row_of_calls(Rows *rows, const struct thread *thread, uint32_t depth)
{
	struct key key = { thread, "", depth / ROW_MAX_DEPTH };
	const struct row *row = key.number ? find(rows, key) : thread_row(rows, thread);
	g_autofree char *what = row ? NULL : g_strdup_printf("from depth %u", key.number * ROW_MAX_DEPTH);

	return row ?: declare_beside(rows, key, what);
}
