/* The user code of each thread, already split, since LLDB drops short time slices when it splits. */

#include <inttypes.h>

#include "bundle/search.h"
#include "decoder/formats/export/export.h"
#include "decoder/formats/export/lldb_layout.h"
#include "decoder/formats/export/thread_trace.h"

/* Above any real id, and leaves that readable in the last digits. */
#define ID_STEP 10000000

/* What LLDB sees as a thread: the time that one of ours spent under one layout. */
struct part {
	struct lldb_layout *layout;
	char *file;
	uint64_t tid;
	uint64_t insns;
};

struct exported_thread {
	struct thread_trace trace;
	struct part *part; /* NULL until it has run user code */
	const struct placement *placement; /* the last that was found in the part's layout */
};

struct exporter {
	Folder *folder;
	GPtrArray *layouts, *parts;
	GHashTable *layout_by_process; /* the latest */
	GHashTable *threads;
	uint64_t kernel_insns, patch_insns;
	/* The span in hand. */
	struct exported_thread *thread;
	struct pace pace;
};

static void part_free(void *part)
{
	g_free(((struct part *)part)->file);
	g_free(part);
}

static void thread_free(void *thread)
{
	thread_trace_clear(&((struct exported_thread *)thread)->trace);
	g_free(thread);
}

static void write_out(const struct exporter *exporter, struct exported_thread *thread)
{
	struct encoder *encoder = &thread->trace.encoder;

	encoder_flush(encoder);
	if (thread->part)
		folder_append(exporter->folder, thread->part->file,
			      (struct bytes){ encoder->out->data, encoder->out->len });
	else
		encoder_restart(encoder);
	g_byte_array_set_size(encoder->out, 0);
}

static struct lldb_layout *layout_for(struct exporter *exporter, const struct placement *placement,
				      uint64_t tsc)
{
	const struct process *process = exporter->pace.span->thread->process;
	struct lldb_layout *layout = g_hash_table_lookup(exporter->layout_by_process, process);

	if (layout && lldb_layout_add(layout, exporter->folder, placement, tsc))
		return layout;
	layout = lldb_layout_new(process);
	g_ptr_array_add(exporter->layouts, layout);
	g_hash_table_insert(exporter->layout_by_process, (void *)process, layout);
	lldb_layout_add(layout, exporter->folder, placement, tsc);
	return layout;
}

static void follow_layout(struct exporter *exporter, const struct run *run)
{
	struct exported_thread *thread = exporter->thread;
	uint64_t tsc = pace_tsc(&exporter->pace, run->insn);
	struct lldb_layout *layout = layout_for(exporter, run->placement, tsc);

	thread->placement = run->placement;
	if (!thread->part || thread->part->layout != layout) {
		struct part part = { layout,
				     g_strdup_printf("threads/%u.intelpt_trace", exporter->parts->len), 0,
				     0 };

		encoder_halt(&thread->trace.encoder, run->ip);
		write_out(exporter, thread);
		encoder_restart(&thread->trace.encoder);
		g_ptr_array_add(exporter->parts, thread->part = g_memdup2(&part, sizeof(part)));
	}
	thread->part->tid = thread_identity(exporter->pace.span->thread, tsc)->tid;
}

static bool keeps_run(void *context, const struct run *run)
{
	struct exporter *exporter = context;
	const struct mapping *mapping = &run->placement->mapping;

	if (ip_is_kernel(run->ip) || mapping->image != mapping->named_image) {
		*(ip_is_kernel(run->ip) ? &exporter->kernel_insns : &exporter->patch_insns) += run->insns;
		return false;
	}
	if (run->placement != exporter->thread->placement)
		follow_layout(exporter, run);
	exporter->thread->part->insns += run->insns;
	exporter->thread->part->layout->insns += run->insns;
	return true;
}

static void write_threads(struct exporter *exporter, Workers *workers, const struct selection *selection)
{
	const Trace *trace = workers_trace(workers);
	const struct replay replay = { .graph = trace->graph, .keeps = keeps_run, .context = exporter };
	g_autoptr(Merge) merge = merge_new(workers, selection, FORWARDS);
	struct exported_thread *thread;
	GHashTableIter each;

	for (struct merged_span next; merge_next(merge, &next);) {
		if (!next.span->thread)
			continue;
		thread = g_hash_table_lookup(exporter->threads, next.span->thread);
		if (!thread) {
			thread = g_new0(struct exported_thread, 1);
			thread->trace = thread_trace_start(trace);
			g_hash_table_insert(exporter->threads, (void *)next.span->thread, thread);
		}
		exporter->thread = thread;
		exporter->pace = pace_over(&next.batch->flow, next.span);
		thread_trace_add(&thread->trace, replay, selection, &next.batch->flow, next.span);
		if (thread->trace.encoder.out->len >= THREAD_TRACE_FLUSH_BYTES)
			write_out(exporter, thread);
	}
	for (g_hash_table_iter_init(&each, exporter->threads);
	     g_hash_table_iter_next(&each, NULL, (void **)&thread);) {
		thread_trace_finish(&thread->trace);
		write_out(exporter, thread);
	}
}

static int layout_compare(const void *a, const void *b)
{
	return COMPARE((*(struct lldb_layout *const *)b)->insns, (*(struct lldb_layout *const *)a)->insns);
}

static int part_compare(const void *a, const void *b)
{
	return COMPARE((*(struct part *const *)b)->insns, (*(struct part *const *)a)->insns);
}

static uint64_t unique_id(GHashTable *uses, uint64_t id)
{
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(uses, GSIZE_TO_POINTER(id)));

	g_hash_table_insert(uses, GSIZE_TO_POINTER(id), GSIZE_TO_POINTER(count + 1));
	return id + count * ID_STEP;
}

/* LLDB needs each id to be unique. The real one goes to the part that ran the most. */
static unsigned int assign_ids(const struct exporter *exporter)
{
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);

	g_ptr_array_sort(exporter->layouts, layout_compare);
	g_ptr_array_sort(exporter->parts, part_compare);
	for (size_t i = 0; i < exporter->layouts->len; i++) {
		struct lldb_layout *layout = exporter->layouts->pdata[i];

		layout->pid = unique_id(pids, (uint32_t)layout->process->pid);
	}
	for (size_t i = 0; i < exporter->parts->len; i++) {
		struct part *part = exporter->parts->pdata[i];

		part->tid = unique_id(tids, part->tid);
	}
	return exporter->parts->len - g_hash_table_size(tids);
}

static void add_text(cJSON *object, const char *key, const char *format, uint64_t number)
{
	g_autofree char *text = g_strdup_printf(format, number);

	cJSON_AddStringToObject(object, key, text);
}

static cJSON *add_object(cJSON *array)
{
	cJSON *object = cJSON_CreateObject();

	cJSON_AddItemToArray(array, object);
	return object;
}

static gboolean describe_module(void *key, [[maybe_unused]] void *value, void *modules)
{
	const struct lldb_module *module = key;
	const struct image *image = module->mapping.image;
	g_autofree char *path = g_utf8_make_valid(*image->path ? image->path : module->file, -1);
	cJSON *object = add_object(modules);

	cJSON_AddStringToObject(object, "systemPath", path);
	cJSON_AddStringToObject(object, "file", module->file);
	add_text(object, "loadAddress", "0x%" PRIx64, module->start);
	return FALSE;
}

static void describe_processes(const struct exporter *exporter, cJSON *processes)
{
	g_autoptr(GHashTable) threads_by_layout = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < exporter->layouts->len; i++) {
		struct lldb_layout *layout = exporter->layouts->pdata[i];
		cJSON *process = add_object(processes);

		cJSON_AddNumberToObject(process, "pid", (double)layout->pid);
		g_hash_table_insert(threads_by_layout, layout, cJSON_AddArrayToObject(process, "threads"));
		g_tree_foreach(layout->modules, describe_module, cJSON_AddArrayToObject(process, "modules"));
	}
	for (size_t i = 0; i < exporter->parts->len; i++) {
		const struct part *part = exporter->parts->pdata[i];
		cJSON *thread = add_object(g_hash_table_lookup(threads_by_layout, part->layout));

		cJSON_AddNumberToObject(thread, "tid", (double)part->tid);
		cJSON_AddStringToObject(thread, "iptTrace", part->file);
	}
}

static void write_description(const struct exporter *exporter, const Manifest *manifest)
{
	/* LLDB refuses a model that its libipt does not know, and trace that we wrote has no errata. */
	g_autoptr(cJSON) root =
		cJSON_Parse("{ \"type\": \"intel-pt\", \"cpuInfo\": { \"vendor\": \"GenuineIntel\", "
			    "\"family\": 6, \"model\": 85, \"stepping\": 4 } }");

	if (manifest->timed) {
		cJSON *clock = cJSON_AddObjectToObject(root, "tscPerfZeroConversion");

		cJSON_AddNumberToObject(clock, "timeMult", manifest->tsc.time_mult);
		cJSON_AddNumberToObject(clock, "timeShift", manifest->tsc.time_shift);
		add_text(clock, "timeZero", "%" PRIu64, manifest->tsc.time_zero);
	}
	describe_processes(exporter, cJSON_AddArrayToObject(root, "processes"));

	g_autofree char *text = cJSON_Print(root);

	folder_append(exporter->folder, "trace.json", (struct bytes){ (uint8_t *)text, strlen(text) });
}

static void add_notes(const struct exporter *exporter, unsigned int renamed, const struct export_job *job)
{
	if (exporter->kernel_insns)
		export_note(job,
			    "left out %" PRIu64
			    " instructions in the kernel: LLDB cannot show those with user code",
			    exporter->kernel_insns);
	if (exporter->patch_insns)
		export_note(job, "left out %" PRIu64 " instructions that were patched into programs",
			    exporter->patch_insns);
	if (renamed)
		export_note(job,
			    "LLDB allows one map per process, so threads are split where theirs changed; "
			    "the %u lesser parts have a multiple of %d added to their ids",
			    renamed, ID_STEP);
}

struct error *export_lldb(const struct export_job *job)
{
	g_autoptr(Folder) folder = NULL;
	struct error *err = folder_create(job->path, &folder);
	g_autoptr(GPtrArray) layouts = g_ptr_array_new_with_free_func((GDestroyNotify)lldb_layout_free);
	g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(part_free);
	g_autoptr(GHashTable) layout_by_process = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
	struct exporter exporter = { folder, layouts, parts, layout_by_process, .threads = threads };

	if (err)
		return err;
	write_threads(&exporter, job->workers, job->selection);
	if (parts->len == 0)
		return error_new("the selection has no instructions in user code");
	add_notes(&exporter, assign_ids(&exporter), job);
	write_description(&exporter, workers_trace(job->workers)->manifest);
	return folder_finish(folder);
}
