#include "decoder/formats/export/perf_sideband.h"

#define COMM_MAX_BYTES 15

static void append_ids(GByteArray *out, int32_t first, int32_t second)
{
	append_le(out, first, sizeof(first));
	append_le(out, second, sizeof(second));
}

void perf_sideband_name(struct perf_writer *writer, const struct task_record *task, uint64_t tsc)
{
	g_autofree char *comm = g_strndup(task->comm, COMM_MAX_BYTES);

	perf_writer_begin(writer, PERF_RECORD_COMM, 0);
	append_ids(writer->out, task->pid, task->tid);
	perf_writer_text(writer, comm);
	perf_writer_end(writer, task->pid, task->tid, tsc);
}

void perf_sideband_map(struct perf_writer *writer, const struct map_record *map, uint64_t tsc,
		       const char *path)
{
	perf_writer_begin(writer, PERF_RECORD_MMAP,
			  map->pid == PID_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
	append_ids(writer->out, map->pid, MAX(map->pid, 0));
	append_le(writer->out, map->start, sizeof(map->start));
	append_le(writer->out, map->size_bytes, sizeof(map->size_bytes));
	append_le(writer->out, map->offset, sizeof(map->offset));
	perf_writer_text(writer, path);
	perf_writer_end(writer, map->pid, MAX(map->pid, 0), tsc);
}

static void write_fork(struct perf_writer *writer, const struct fork_record *fork, uint64_t tsc)
{
	perf_writer_begin(writer, PERF_RECORD_FORK, 0);
	append_ids(writer->out, fork->pid, fork->parent_pid);
	append_ids(writer->out, fork->tid,
		   fork->parent_tid == TID_UNKNOWN ? fork->parent_pid : fork->parent_tid);
	append_le(writer->out, tsc_to_perf_ns(&writer->manifest->tsc, tsc), sizeof(tsc));
	perf_writer_end(writer, fork->pid, fork->tid, tsc);
}

static void write_code(struct perf_writer *writer, const struct image *image, struct map_record map,
		       uint64_t tsc)
{
	if (!image || !image->content || map.pid == PID_KERNEL)
		return;

	const char *name = image->kind == IMAGE_ELF
				   ? folder_add_file(writer->folder, image)
				   : folder_add_wrapped(writer->folder, image, 0, UINT64_MAX, 0);
	g_autofree char *path = g_build_filename(folder_path(writer->folder), name, NULL);

	map.offset += image->kind == IMAGE_ELF ? 0 : WRAPPED_CODE_OFFSET;
	perf_sideband_map(writer, &map, tsc, path);
}

void perf_sideband_write(struct perf_writer *writer, const Trace *trace, const Usage *usage)
{
	for (size_t i = 0; i < trace->state->len; i++) {
		const struct record *record = &g_array_index(trace->state, struct record, i);
		const struct code_record *code = &record->code;
		/* perf then applies it before all trace. */
		uint64_t tsc = record->tsc <= trace->manifest->start_tsc ? 0 : record->tsc;

		if (record->kind == RECORD_TASK)
			perf_sideband_name(writer, &record->task, tsc);
		else if (record->kind == RECORD_FORK)
			write_fork(writer, &record->fork, tsc);
		else if (record->kind == RECORD_MAP)
			write_code(writer, usage_image_of(usage, record), record->map, tsc);
		else if (record->kind == RECORD_CODE)
			write_code(writer, usage_image_of(usage, record),
				   (struct map_record){ code->pid, code->start, code->bytes.size, 0, 0 },
				   tsc);
	}
}
