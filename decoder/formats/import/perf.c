#include "decoder/formats/import/perf.h"

#include "decoder/formats/encode/encoder.h"
#include "decoder/formats/import/bare_pt.h"
#include "decoder/formats/import/perf_aux.h"
#include "decoder/formats/import/perf_code.h"
#include "decoder/formats/import/perf_kernel.h"
#include "decoder/formats/import/perf_setup.h"
#include "decoder/formats/import/switches.h"

/* One of perf's buffers: a CPU's or a thread's. */
struct buffer {
	uint32_t lane;
	uint32_t owner; /* the CPU or the tid */
	PerfAux *aux;
	struct switches switches;
};

struct session {
	struct import *import;
	Manifest *manifest;
	PerfFile *file;
	struct perf_setup setup;
	PerfCode *code;
	PerfKernel *kernel;
	GPtrArray *buffers;
	GHashTable *buffer_by_owner;
	GHashTable *pid_by_tid; /* for a per-thread recording */
	bool has_trace;
};

static void buffer_free(void *data)
{
	struct buffer *buffer = data;

	perf_aux_free(buffer->aux);
	g_free(buffer);
}

/* NULL if the record does not say whose it is. */
static struct buffer *buffer_of(struct session *s, uint32_t cpu, int32_t tid)
{
	uint32_t owner = s->manifest->per_thread ? (uint32_t)tid : cpu;
	uint32_t lane = s->manifest->per_thread ? s->buffers->len : cpu;
	struct buffer *buffer = g_hash_table_lookup(s->buffer_by_owner, GUINT_TO_POINTER(owner));

	if (buffer || !s->setup.known || owner == UINT32_MAX || lane >= MANIFEST_MAX_LANES)
		return buffer;
	buffer = g_new(struct buffer, 1);
	*buffer = (struct buffer){ lane, owner, perf_aux_new(), switches_start(s->import->draft, lane) };
	g_ptr_array_add(s->buffers, buffer);
	g_hash_table_insert(s->buffer_by_owner, GUINT_TO_POINTER(owner), buffer);
	return buffer;
}

static void add_state(const struct session *s, const struct record *record)
{
	draft_add_state(s->import->draft, record);
}

/* A thread that calls exec has taken its leader's id by the time of the record. */
static int32_t tid_before_exec(struct session *s, const struct perf_event *event, int32_t pid)
{
	struct buffer *buffer = s->manifest->per_thread ? NULL : buffer_of(s, event->cpu, event->tid);

	if (!buffer || buffer->switches.current.pid != pid)
		return pid;

	int32_t tid = buffer->switches.current.tid;

	buffer->switches.current.tid = pid;
	return tid;
}

static struct error *take_name(struct session *s, const struct perf_event *event)
{
	struct reader r = reader_over(event->body, "name record");
	struct task_record task = { .pid = (int32_t)reader_le32(&r) };

	task.tid = (int32_t)reader_le32(&r);
	task.comm = reader_string(&r);
	if (event->misc & PERF_RECORD_MISC_COMM_EXEC)
		add_state(s, &(struct record){ .kind = RECORD_EXEC,
					       .tsc = event->tsc,
					       .exec = { task.pid, tid_before_exec(s, event, task.pid) } });
	add_state(s, &(struct record){ .kind = RECORD_TASK, .tsc = event->tsc, .task = task });
	if (s->manifest->per_thread)
		g_hash_table_insert(s->pid_by_tid, GINT_TO_POINTER(task.tid), GINT_TO_POINTER(task.pid));
	return reader_finish(&r);
}

static struct error *take_fork_or_exit(const struct session *s, const struct perf_event *event)
{
	struct reader r = reader_over(event->body, "task record");
	struct fork_record ids = { .pid = (int32_t)reader_le32(&r) };

	ids.parent_pid = (int32_t)reader_le32(&r);
	ids.tid = (int32_t)reader_le32(&r);
	ids.parent_tid = (int32_t)reader_le32(&r);

	if (event->tsc)
		perf_code_note_running(s->code, event->pid);
	/* perf makes up a fork without a time for each thread that was there before it. */
	if (event->tsc && event->type == PERF_RECORD_FORK)
		add_state(s, &(struct record){ .kind = RECORD_FORK, .tsc = event->tsc, .fork = ids });
	else if (event->tsc)
		add_state(s, &(struct record){
				     .kind = RECORD_EXIT, .tsc = event->tsc, .exit = { ids.pid, ids.tid } });
	return reader_finish(&r);
}

static void take_buffer_record(struct session *s, const struct perf_event *event)
{
	struct buffer *buffer = s->manifest->per_thread && event->type != PERF_RECORD_AUX
					? NULL
					: buffer_of(s, event->cpu, event->tid);

	perf_code_note_running(s->code, event->pid);
	if (event->type == PERF_RECORD_LOST)
		add_state(s, &(struct record){ .kind = RECORD_LOSS,
					       .tsc = buffer ? buffer->switches.last_tsc : 0,
					       .loss = { event->tsc } });
	if (buffer && event->type == PERF_RECORD_AUX)
		perf_aux_add_stop(buffer->aux, event);
	if (buffer && !s->manifest->per_thread &&
	    !(event->type == PERF_RECORD_SWITCH && s->setup.cpu_wide_switches))
		switches_take(&buffer->switches, event);
}

static struct error *take_record(void *context, struct perf_event *event)
{
	struct session *s = context;
	unsigned int mode = event->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER ||
	    event->type == PERF_RECORD_SAMPLE)
		return NULL;
	if (event->type < PERF_TOOL_ATTR)
		perf_event_identify(event, perf_file_sample_type(s->file, event),
				    s->setup.has_clock ? &s->manifest->tsc : NULL);
	switch (event->type) {
	case PERF_TOOL_AUXTRACE_INFO:
		return s->setup.known ? NULL : perf_setup_read(s->file, event, s->manifest, &s->setup);
	case PERF_TOOL_BUILD_ID:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_KSYMBOL:
		return perf_code_take(s->code, event);
	case PERF_RECORD_TEXT_POKE:
		return perf_kernel_take_patch(s->kernel, event);
	case PERF_RECORD_COMM:
		return take_name(s, event);
	case PERF_RECORD_EXIT:
		if (!s->setup.cpu_wide_switches)
			take_buffer_record(s, event);
		[[fallthrough]];
	case PERF_RECORD_FORK:
		return take_fork_or_exit(s, event);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_AUX:
	case PERF_RECORD_LOST:
		take_buffer_record(s, event);
		return NULL;
	default:
		return NULL;
	}
}

static struct error *take_trace(void *context, const struct perf_event *event, struct bytes trace)
{
	struct session *s = context;
	struct reader r = reader_over(event->body, "trace record");
	struct aux_piece piece = { .bytes = trace };

	reader_le64(&r); /* size */
	piece.offset = reader_le64(&r);
	piece.copied_tsc = reader_le64(&r);
	reader_le32(&r); /* the buffer's index */

	int32_t tid = (int32_t)reader_le32(&r);
	struct buffer *buffer = buffer_of(s, reader_le32(&r), tid);

	if (!s->setup.known)
		return error_new("it holds trace before saying how that was recorded");
	if (!buffer)
		return error_new("it names no CPU or thread, or more than the limit of %d",
				 MANIFEST_MAX_LANES);
	perf_aux_add_piece(buffer->aux, &piece);
	s->has_trace |= trace.size > 0;
	s->manifest->stops_before_switches |= !s->manifest->per_thread && tid != TID_UNKNOWN;
	s->manifest->filtered |= s->manifest->stops_before_switches;
	return reader_finish(&r);
}

static void take_feature(void *context, enum perf_feature id, struct bytes feature)
{
	struct session *s = context;
	struct reader r = reader_over(feature, "build ids");

	perf_setup_take_feature(s->manifest, id, feature);
	for (struct perf_event event; id == PERF_FEATURE_BUILD_ID && perf_event_read(&r, &event);) {
		event.type = PERF_TOOL_BUILD_ID;
		/* An id that cannot be read is as good as none: the file is then not trusted. */
		error_free(take_record(s, &event));
	}
}

/* Nothing says that a recording follows a cgroup, except that its trace stops at switches. */
static bool stops_at_switches(const struct session *s)
{
	uint64_t stops = 0, stops_in_switches = 0;

	for (size_t i = 0; i < s->buffers->len; i++) {
		const struct buffer *buffer = s->buffers->pdata[i];

		stops += buffer->switches.stops;
		stops_in_switches += buffer->switches.stops_in_switches;
	}
	return stops_in_switches > stops / 2;
}

/* A trace that follows tasks starts on a CPU when one first gets there. Nothing is missing before that. */
static void start_lanes_together(const struct session *s)
{
	g_autoptr(GByteArray) psb = g_byte_array_new();
	struct encoder encoder = { .out = psb, .timed = true, .tsc = UINT64_MAX };

	for (size_t i = 0; i < s->buffers->len; i++)
		encoder.tsc =
			MIN(encoder.tsc, perf_aux_start_tsc(((struct buffer *)s->buffers->pdata[i])->aux));
	encoder_sync(&encoder);
	for (size_t i = 0; i < s->buffers->len; i++) {
		const struct buffer *buffer = s->buffers->pdata[i];
		uint64_t start_tsc = perf_aux_start_tsc(buffer->aux);

		if (start_tsc > encoder.tsc && start_tsc != UINT64_MAX)
			cutter_feed(draft_cutter(s->import->draft, buffer->lane),
				    (struct bytes){ psb->data, psb->len }, encoder.tsc);
	}
}

static void write_buffers(const struct session *s, Input *data)
{
	s->manifest->filtered |= stops_at_switches(s);
	if (s->manifest->filtered && !s->manifest->per_thread && !s->setup.snapshot)
		start_lanes_together(s);
	for (size_t i = 0; i < s->buffers->len; i++) {
		struct buffer *buffer = s->buffers->pdata[i];
		int32_t tid = (int32_t)buffer->owner;

		if (s->manifest->per_thread)
			bare_pt_assign(
				s->import, buffer->lane,
				GPOINTER_TO_INT(g_hash_table_lookup(s->pid_by_tid, GINT_TO_POINTER(tid)))
					?: tid,
				tid);
		switches_finish(&buffer->switches);
		perf_aux_write(buffer->aux, data, s->setup.snapshot, s->import->draft, buffer->lane);
	}
}

static struct error *write_code(const struct session *s, const Input *data)
{
	g_autofree char *folder = g_path_get_dirname(input_path(data));
	g_autofree char *name = g_path_get_basename(input_path(data));
	g_autofree char *kcore_dir = g_build_filename(folder, "kcore_dir", NULL);
	bool has_kcore = strcmp(name, "data") == 0 && g_file_test(kcore_dir, G_FILE_TEST_IS_DIR);

	perf_code_finish(s->code, has_kcore);
	return has_kcore && s->manifest->traces_kernel ? perf_kernel_write(s->kernel, kcore_dir, s->import)
						       : NULL;
}

static struct error *session_run(struct session *s, Input *data)
{
	struct error *err =
		perf_file_read(s->file, &(struct perf_visitor){ take_record, take_trace, take_feature, s });
	bool is_cut_short = perf_file_is_cut_short(s->file);

	if (err)
		return err;
	if (!s->has_trace && is_cut_short)
		return error_new("it is cut short or damaged before its first trace");
	if (!s->setup.known)
		return error_remedy(error_new("it was not recorded with Intel PT"),
				    "record with `perf record -e intel_pt//`");
	if (!s->has_trace)
		return error_remedy(error_new("it holds no trace"),
				    "take a snapshot with SIGUSR2 or -Se, and do not use --aux-sample");
	if (is_cut_short)
		g_ptr_array_add(
			s->import->notes,
			g_strdup_printf("%s is cut short or damaged: the bundle has what comes before that",
					input_path(data)));
	if (!s->setup.has_clock)
		import_assume_clock(s->import);
	manifest_set(&s->manifest->source, "perf.data");
	write_buffers(s, data);
	return write_code(s, data);
}

struct error *import_perf(struct import *import, Input *data)
{
	g_autoptr(PerfFile) file = perf_file_new(data);
	g_autoptr(PerfCode) code = perf_code_new(import);
	g_autoptr(PerfKernel) kernel = perf_kernel_new();
	g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(buffer_free);
	g_autoptr(GHashTable) buffer_by_owner = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) pid_by_tid = g_hash_table_new(NULL, NULL);
	struct session session = {
		.import = import,
		.manifest = draft_manifest(import->draft),
		.file = file,
		.code = code,
		.kernel = kernel,
		.buffers = buffers,
		.buffer_by_owner = buffer_by_owner,
		.pid_by_tid = pid_by_tid,
	};

	return session_run(&session, data);
}
