#include "recorder/lane.h"

#include "recorder/log.h"
#include "recorder/pt_overwrite.h"
#include "recorder/pt_stream.h"

#define SCHEDULE_BUFFER_BYTES (2U << 20)

struct Lane {
	const struct lane_setup *setup;
	unsigned cpu;
	Worker *worker;
	bool started, online, complained;

	PerfBuffer *schedule_buffer;
	ScheduleWriter *schedule;
	struct conversion conversion; /* for the drain in progress */

	PtWriter *writer; /* NULL if the CPU is not traced */
	PtEvent *event; /* NULL also while it cannot be */
	struct pt_stream stream;
	struct pt_overwrite overwrite;

	GMutex figures_lock;
	struct lane_figures figures;
};

static bool is_streaming(const Lane *lane)
{
	return lane->event && lane->started && !lane->setup->pt.overwrite;
}

static void schedule_visit(void *context, const struct perf_record *record)
{
	Lane *lane = context;

	if (record->type == PERF_RECORD_LOST)
		schedule_writer_lose(lane->schedule);
	else if (record->type == PERF_RECORD_SAMPLE)
		schedule_writer_add(lane->schedule, conversion_tsc(&lane->conversion, record->time_ns),
				    (const struct schedule_event *)record->body.data);
}

static void schedule_drain(Lane *lane)
{
	lane->conversion = timebase_conversion(lane->setup->timebase);
	if (lane->schedule_buffer)
		perf_buffer_drain(lane->schedule_buffer, schedule_visit, lane);
}

static struct error *schedule_connect(Lane *lane)
{
	struct perf_event_attr attr = { .wakeup_watermark = SCHEDULE_BUFFER_BYTES / 4 };
	struct error *err = probes_connect(lane->setup->probes, OUTLET_SCHEDULE, lane->cpu,
					   timebase_attr(lane->setup->timebase, attr), SCHEDULE_BUFFER_BYTES,
					   &lane->schedule_buffer);

	if (!err)
		worker_watch(lane->worker, lane->schedule_buffer->fd);
	return err;
}

static void pt_start(Lane *lane)
{
	if (!lane->event || !lane->started)
		return;
	if (is_streaming(lane))
		cutter_lose(pt_writer_cutter(lane->writer), GAP_NOT_TRACED, 0);
	pt_event_enable(lane->event);
}

static struct error *pt_connect(Lane *lane)
{
	struct error *err = pt_event_open(&lane->setup->pt, lane->cpu, &lane->event);

	if (err)
		return err;
	if (lane->setup->pt.overwrite) {
		lane->overwrite = pt_overwrite_new(lane->event, lane->writer);
	} else {
		lane->stream = (struct pt_stream){ lane->event, lane->writer, lane->setup->timebase,
						   .losses = lane->stream.losses };
		worker_watch(lane->worker, lane->event->records->fd);
	}
	pt_start(lane);
	return NULL;
}

/* The writer must know whose time it is, so the schedule is read before the PT that it covers. */
static void stream_catch_up(Lane *lane)
{
	do
		schedule_drain(lane);
	while (pt_stream_take(&lane->stream));
}

static void stream_drain(Lane *lane, uint64_t wanted_tsc)
{
	pt_stream_look(&lane->stream);
	stream_catch_up(lane);
	if (!lane->stream.stalled && pt_writer_figures(lane->writer)->last_tsc >= wanted_tsc)
		return;
	pt_stream_publish(&lane->stream);
	stream_catch_up(lane);
}

static void overwrite_drain(Lane *lane)
{
	pt_overwrite_hold(&lane->overwrite);
	schedule_drain(lane);
	pt_overwrite_take(&lane->overwrite);
}

/* The kernel stopped the trace as the CPU went, which published the last of it. */
static void pt_disconnect(Lane *lane)
{
	if (is_streaming(lane)) {
		pt_stream_look(&lane->stream);
		stream_catch_up(lane);
		g_queue_clear_full(&lane->stream.marks, g_free);
	} else if (lane->started) {
		overwrite_drain(lane);
	}
	cutter_lose(pt_writer_cutter(lane->writer), GAP_OFFLINE, lane->stream.published_tsc);
	g_clear_pointer(&lane->event, pt_event_free);
}

static struct error *lane_connect(Lane *lane)
{
	return (lane->schedule_buffer ? NULL : schedule_connect(lane))
		       ?: lane->writer && !lane->event ? pt_connect(lane)
						       : NULL;
}

static void lane_reconnect(Lane *lane)
{
	/* The CPU came back some time after the last tick. */
	if (!lane->schedule_buffer)
		schedule_writer_lose(lane->schedule);

	struct error *err = lane_connect(lane);
	bool failed = err && err->code != ENODEV; /* it is only halfway on or off line */

	if (lane->complained || !failed)
		error_free(err);
	else
		log_error(err);
	lane->complained = failed;
	probes_roll_call(lane->setup->probes, OUTLET_SCHEDULE, lane->cpu);
}

static void follow_cpu(Lane *lane)
{
	/* With room in the buffer, the answer also brings word of any loss. */
	schedule_drain(lane);

	enum cpu_state state = probes_roll_call(lane->setup->probes, OUTLET_SCHEDULE, lane->cpu);

	lane->online = state != CPU_OFFLINE;
	if (state != CPU_ANSWERS) {
		schedule_drain(lane);
		g_clear_pointer(&lane->schedule_buffer, perf_buffer_free);
		if (lane->event)
			pt_disconnect(lane);
	}
	if (lane->online && (!lane->schedule_buffer || (lane->writer && !lane->event)))
		lane_reconnect(lane);
}

static void pt_flush(Lane *lane, enum order order, uint64_t now_tsc)
{
	uint64_t tick_ticks = timebase_ticks(lane->setup->timebase, TICK_MS * NS_PER_MS);

	if (is_streaming(lane)) {
		stream_drain(lane, order == ORDER_TICK ? now_tsc - tick_ticks / 2 : UINT64_MAX);
	} else if (!lane->event) {
		cutter_lose(pt_writer_cutter(lane->writer), lane->online ? GAP_NOT_TRACED : GAP_OFFLINE, 0);
		cutter_flush(pt_writer_cutter(lane->writer), now_tsc);
	} else if (order == ORDER_TICK) {
		pt_overwrite_survey(&lane->overwrite);
	} else {
		overwrite_drain(lane);
	}
}

static void figures_publish(Lane *lane)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lane->figures_lock);

	lane->figures.online = lane->online;
	lane->figures.schedule = *schedule_writer_figures(lane->schedule);
	lane->figures.buffer_losses = lane->stream.losses;
	if (lane->writer)
		lane->figures.pt = *pt_writer_figures(lane->writer);
	lane->figures.tracing = lane->event;
	lane->figures.oldest_tsc = lane->overwrite.oldest_tsc;
	rate_update(&lane->figures.raw, lane->figures.pt.traced_bytes);
	rate_update(&lane->figures.stored, lane->figures.pt.stored_bytes);
	rate_update(&lane->figures.switches, lane->figures.schedule.switches);
}

static void lane_flush(Lane *lane, enum order order)
{
	uint64_t now_tsc = tsc_now();

	follow_cpu(lane);
	schedule_drain(lane);
	schedule_writer_flush(lane->schedule, lane->schedule_buffer ? 0 : now_tsc);
	if (lane->writer && lane->started)
		pt_flush(lane, order, now_tsc);
	if (order == ORDER_STOP && lane->event)
		pt_event_disable(lane->event);
	figures_publish(lane);
}

static void lane_serve(void *context, enum order order)
{
	Lane *lane = context;

	if (order == ORDER_START) {
		lane->started = true;
		probes_roll_call(lane->setup->probes, OUTLET_SCHEDULE, lane->cpu);
		pt_start(lane);
		figures_publish(lane);
	} else if (order == ORDER_HOLD) {
		if (lane->event && lane->setup->pt.overwrite)
			pt_overwrite_hold(&lane->overwrite);
	} else if (order != ORDER_DRAIN) {
		lane_flush(lane, order);
	} else if (is_streaming(lane)) {
		stream_drain(lane, 0);
	} else {
		schedule_drain(lane);
	}
}

struct error *lane_open(const struct lane_setup *setup, unsigned cpu, bool traced, bool at_once, Lane **out)
{
	g_autoptr(Lane) lane = g_new(Lane, 1);
	g_autofree char *name = g_strdup_printf("cpu%u", cpu);

	*lane = (Lane){ .setup = setup,
			.cpu = cpu,
			.worker = worker_new(lane_serve, lane),
			.online = true,
			.writer = traced ? pt_writer_new(setup->ring, cpu, setup->budget) : NULL,
			.figures = { .cpu = cpu, .online = true, .traced = traced } };
	lane->schedule = schedule_writer_new(setup->ring, cpu, lane->writer, getpid());

	struct error *err = at_once ? lane_connect(lane) : NULL;

	if (err)
		return err;
	worker_start(lane->worker, name);
	*out = g_steal_pointer(&lane);
	return NULL;
}

void lane_free(Lane *lane)
{
	if (!lane)
		return;
	worker_free(lane->worker);
	g_queue_clear_full(&lane->stream.marks, g_free);
	pt_event_free(lane->event);
	perf_buffer_free(lane->schedule_buffer);
	schedule_writer_free(lane->schedule);
	pt_writer_free(lane->writer);
	g_free(lane);
}

Worker *lane_worker(Lane *lane)
{
	return lane->worker;
}

struct lane_figures lane_figures(Lane *lane)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lane->figures_lock);

	return lane->figures;
}
