#include "recorder/sideband.h"

#include <sys/sysmacros.h>

#include "recorder/log.h"

#define BUFFER_BYTES (1U << 20)

struct source {
	unsigned cpu;
	PerfBuffer *buffer; /* NULL while the CPU is offline */
	uint64_t complete_tsc; /* nothing is missing before this */
};

struct Sideband {
	struct sideband_setup setup;
	GArray *sources;
	/* For the read in progress. */
	struct source *source;
	GPtrArray *events;
	struct conversion conversion;
	uint64_t wall_minus_perf_ns;
};

static void task_parse(struct reader *r, uint32_t type, struct event *event)
{
	int32_t pid = (int32_t)reader_le32(r), parent_pid = (int32_t)reader_le32(r);
	int32_t tid = (int32_t)reader_le32(r), parent_tid = (int32_t)reader_le32(r);

	event->record.kind = type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
	if (type == PERF_RECORD_FORK)
		event->record.fork = (struct fork_record){ pid, tid, parent_pid, parent_tid };
	else
		event->record.exit = (struct exit_record){ pid, tid };
}

static void comm_parse(struct reader *r, uint16_t misc, struct event *event)
{
	event->kind = misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RECORD;
	event->record.kind = RECORD_TASK;
	event->record.task.pid = (int32_t)reader_le32(r);
	event->record.task.tid = (int32_t)reader_le32(r);
	event->record.task.comm = reader_string(r);
}

static void mmap_parse(struct reader *r, uint64_t wall_ns, struct event *event)
{
	struct map_record *map = &event->record.map;

	event->kind = EVENT_MAP;
	event->record.kind = RECORD_MAP;
	map->pid = (int32_t)reader_le32(r);
	event->file.tid = (int32_t)reader_le32(r);
	event->file.start = map->start = reader_le64(r);
	event->file.size_bytes = map->size_bytes = reader_le64(r);
	map->offset = reader_le64(r);

	uint32_t major = reader_le32(r), minor = reader_le32(r);

	event->file.device = makedev(major, minor);
	event->file.inode = reader_le64(r);
	reader_bytes(r, sizeof(uint64_t) + 2 * sizeof(uint32_t)); /* the generation, protection and flags */
	event->file.path = reader_string(r);
	event->file.wall_ns = wall_ns;
	/* Without a file the kernel reports the address here. */
	if (!event->file.inode)
		map->offset = 0;
}

static void ksymbol_parse(struct reader *r, struct event *event)
{
	event->record.kind = RECORD_CODE;
	event->record.code.pid = PID_KERNEL;
	event->record.code.start = reader_le64(r);
	event->record.code.bytes.size = reader_le32(r);
	reader_le16(r); /* the type */
	event->kind = reader_le16(r) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? EVENT_KERNEL_CODE_GONE
									    : EVENT_KERNEL_CODE;
	event->record.code.name = reader_string(r);
}

static void poke_parse(struct reader *r, struct event *event)
{
	uint64_t start = reader_le64(r);
	uint16_t old_size = reader_le16(r), new_size = reader_le16(r);

	event->kind = EVENT_POKE;
	event->old_bytes = reader_bytes(r, old_size);
	event->record.kind = RECORD_CODE;
	event->record.code = (struct code_record){ PID_KERNEL, start, "", reader_bytes(r, new_size) };
}

static void init_code_parse(struct reader *r, struct event *event)
{
	reader_bytes(r, sizeof(struct notice));
	event->kind = EVENT_RECORD;
	event->record.kind = RECORD_CODE;
	event->record.code = (struct code_record){ PID_KERNEL, event->notice.code.start, "init_module",
						   reader_bytes(r, event->notice.code.size_bytes) };
}

static bool event_parse(const Sideband *sideband, const struct perf_record *record, struct event *event)
{
	struct reader r = reader_over((struct bytes){ event->storage, record->body.size }, "perf record");

	switch (record->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		task_parse(&r, record->type, event);
		return true;
	case PERF_RECORD_COMM:
		comm_parse(&r, record->misc, event);
		return true;
	case PERF_RECORD_MMAP2:
		mmap_parse(&r, record->time_ns + sideband->wall_minus_perf_ns, event);
		return true;
	case PERF_RECORD_KSYMBOL:
		ksymbol_parse(&r, event);
		return true;
	case PERF_RECORD_TEXT_POKE:
		poke_parse(&r, event);
		return true;
	case PERF_RECORD_SAMPLE:
		event->kind = EVENT_NOTICE;
		memcpy(&event->notice, event->storage, MIN(record->body.size, sizeof(event->notice)));
		if (event->notice.kind != NOTICE_INIT_CODE)
			return event->notice.kind != NOTICE_ROLL_CALL;
		init_code_parse(&r, event);
		return sideband->setup.kernel_code;
	case PERF_RECORD_LOST:
		event->kind = EVENT_LOSS;
		event->record.tsc = sideband->source->complete_tsc;
		return true;
	default:
		return false;
	}
}

static void record_visit(void *context, const struct perf_record *record)
{
	Sideband *sideband = context;
	uint64_t tsc = conversion_tsc(&sideband->conversion, record->time_ns);
	g_autofree struct event *event = event_new(EVENT_RECORD, tsc, record->body);

	if (event_parse(sideband, record, event))
		g_ptr_array_add(sideband->events, g_steal_pointer(&event));
	sideband->source->complete_tsc = tsc;
}

void sideband_read(Sideband *sideband, GPtrArray *events)
{
	sideband->events = events;
	sideband->conversion = timebase_conversion(sideband->setup.timebase);

	/* In this order a delay makes mappings seem later, which refuses no file. */
	uint64_t perf_ns = tsc_to_perf_ns(&sideband->conversion.now, tsc_now());

	sideband->wall_minus_perf_ns = clock_now_ns(CLOCK_REALTIME) - perf_ns;
	for (size_t i = 0; i < sideband->sources->len; i++) {
		sideband->source = &g_array_index(sideband->sources, struct source, i);
		if (sideband->source->buffer)
			perf_buffer_drain(sideband->source->buffer, record_visit, sideband);
	}
}

static struct error *source_connect(Sideband *sideband, struct source *source)
{
	const struct sideband_setup *setup = &sideband->setup;
	struct perf_event_attr attr = { .task = 1,
					.comm = 1,
					.comm_exec = 1,
					.mmap = setup->user_code,
					.mmap2 = setup->user_code,
					.ksymbol = setup->kernel_code,
					.text_poke = setup->kernel_code,
					.wakeup_watermark = 1 };
	struct error *err =
		probes_connect(setup->probes, OUTLET_NOTICES, source->cpu,
			       timebase_attr(setup->timebase, attr), BUFFER_BYTES, &source->buffer);

	if (!err)
		worker_watch(setup->worker, source->buffer->fd);
	return err;
}

static void source_check(Sideband *sideband, struct source *source, GPtrArray *events)
{
	uint64_t now_tsc = tsc_now();
	enum cpu_state state = probes_roll_call(sideband->setup.probes, OUTLET_NOTICES, source->cpu);

	if (state == CPU_ANSWERS)
		return;
	if (source->buffer)
		sideband_read(sideband, events);
	g_clear_pointer(&source->buffer, perf_buffer_free);
	if (state == CPU_OFFLINE) {
		source->complete_tsc = now_tsc;
		return;
	}

	struct error *err = source_connect(sideband, source);

	/* It is only halfway on or off line. */
	if (err && err->code == ENODEV) {
		error_free(err);
		return;
	}
	log_error(err);
	g_ptr_array_add(events, event_new(EVENT_LOSS, source->complete_tsc, (struct bytes){}));
}

void sideband_check(Sideband *sideband, GPtrArray *events)
{
	sideband_read(sideband, events);
	for (size_t i = 0; i < sideband->sources->len; i++)
		source_check(sideband, &g_array_index(sideband->sources, struct source, i), events);
}

struct error *sideband_open(const struct sideband_setup *setup, Sideband **out)
{
	g_autoptr(Sideband) sideband = g_new0(Sideband, 1);
	struct cpus possible, online;
	struct error *err = cpus_of_machine("possible", &possible) ?: cpus_of_machine("online", &online);

	sideband->setup = *setup;
	sideband->sources = g_array_new(FALSE, FALSE, sizeof(struct source));
	for (unsigned cpu = 0; !err && cpu < MAX_CPUS; cpu++) {
		if (!cpus_has(&possible, cpu))
			continue;

		struct source source = { .cpu = cpu, .complete_tsc = tsc_now() };

		if (cpus_has(&online, cpu))
			err = source_connect(sideband, &source);
		g_array_append_val(sideband->sources, source);
	}
	if (!err)
		*out = g_steal_pointer(&sideband);
	return err;
}

void sideband_free(Sideband *sideband)
{
	if (!sideband)
		return;
	for (size_t i = 0; i < sideband->sources->len; i++)
		perf_buffer_free(g_array_index(sideband->sources, struct source, i).buffer);
	g_array_unref(sideband->sources);
	g_free(sideband);
}
