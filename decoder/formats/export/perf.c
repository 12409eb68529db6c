/*
 * perf guesses which thread ran from times. So each thread gets a buffer of its own on each CPU, which names
 * both and leaves nothing to guess.
 */
#include "decoder/formats/export/export.h"
#include "decoder/formats/export/perf_sideband.h"
#include "decoder/formats/export/thread_trace.h"

struct buffer {
	const struct thread *thread;
	struct perf_queue queue;
	struct thread_trace trace;
};

struct exporter {
	const Trace *trace;
	struct perf_writer writer;
	GPtrArray *buffers;
	GHashTable *buffer_set;
};

static unsigned int buffer_hash(const void *key)
{
	const struct buffer *buffer = key;

	return buffer->thread->index * 8191 + buffer->queue.cpu;
}

static gboolean buffer_equal(const void *left, const void *right)
{
	const struct buffer *a = left, *b = right;

	return a->thread == b->thread && a->queue.cpu == b->queue.cpu && a->queue.tid == b->queue.tid;
}

static void buffer_free(void *buffer)
{
	thread_trace_clear(&((struct buffer *)buffer)->trace);
	g_free(buffer);
}

/* NULL until the thread has run there. */
static struct buffer *buffer_for(struct exporter *exporter, const struct flow *flow, const struct span *span)
{
	const struct identity *identity = thread_identity(span->thread, span->start_tsc);
	uint32_t cpu = exporter->trace->manifest->per_thread ? UINT32_MAX : flow->unit.lane;
	struct buffer wanted = { span->thread, .queue = { exporter->buffers->len, identity->tid, cpu, 0 } };
	struct buffer *buffer = g_hash_table_lookup(exporter->buffer_set, &wanted);

	if (buffer || span->first_insn == span->end_insn)
		return buffer;
	wanted.trace = thread_trace_start(exporter->trace);
	buffer = g_memdup2(&wanted, sizeof(wanted));
	g_ptr_array_add(exporter->buffers, buffer);
	g_hash_table_add(exporter->buffer_set, buffer);
	/* No record may describe it, and perf finds a thread's code through its process. */
	if (!span->thread->born_tsc)
		perf_sideband_name(
			&exporter->writer,
			&(struct task_record){ span->thread->process->pid, identity->tid,
					       .comm = span->thread->idle
							       ? "swapper"
							       : thread_identity(span->thread, 0)->comm },
			0);
	return buffer;
}

static void write_out(struct exporter *exporter, struct buffer *buffer)
{
	encoder_flush(&buffer->trace.encoder);
	if (buffer->trace.encoder.out->len)
		perf_writer_trace(&exporter->writer, &buffer->queue, buffer->trace.encoder.out,
				  buffer->trace.end_tsc);
}

static bool note_code(void *usage, const struct run *run)
{
	usage_add_placement(usage, run->placement);
	return true;
}

static void write_trace(struct exporter *exporter, Workers *workers, const struct selection *selection,
			Usage *usage)
{
	const struct replay replay = { .graph = exporter->trace->graph,
				       .keeps = note_code,
				       .context = usage };
	g_autoptr(Merge) merge = merge_new(workers, selection, FORWARDS);

	for (struct merged_span next; merge_next(merge, &next);) {
		struct buffer *buffer =
			next.span->thread ? buffer_for(exporter, &next.batch->flow, next.span) : NULL;

		if (!buffer)
			continue;
		thread_trace_add(&buffer->trace, replay, selection, &next.batch->flow, next.span);
		if (buffer->trace.encoder.out->len >= THREAD_TRACE_FLUSH_BYTES)
			write_out(exporter, buffer);
	}
	for (size_t i = 0; i < exporter->buffers->len; i++) {
		struct buffer *buffer = exporter->buffers->pdata[i];

		thread_trace_finish(&buffer->trace);
		write_out(exporter, buffer);
	}
}

struct error *export_perf(const struct export_job *job)
{
	const Trace *trace = workers_trace(job->workers);
	g_autoptr(Folder) folder = NULL;
	struct error *err = folder_create(job->path, &folder);

	if (err)
		return err;

	g_autoptr(Usage) usage = usage_new(trace);
	g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(buffer_free);
	g_autoptr(GHashTable) buffer_set = g_hash_table_new(buffer_hash, buffer_equal);
	struct exporter exporter = { trace, perf_writer_start(folder, trace->manifest), buffers, buffer_set };

	write_trace(&exporter, job->workers, job->selection, usage);
	if (trace->manifest->traces_kernel)
		perf_sideband_write_kernel(&exporter.writer, trace, usage);
	perf_sideband_write(&exporter.writer, trace, usage);
	perf_writer_finish(&exporter.writer);
	return folder_finish(folder) ?: buffers->len ? NULL : error_new("the selection has no instructions");
}
