#include "recorder/state.h"

#include <sys/timerfd.h>

#include "bundle/search.h"
#include "recorder/descriptor.h"
#include "recorder/jit_reader.h"
#include "recorder/kernel_text.h"
#include "recorder/log.h"
#include "recorder/proc_scan.h"
#include "recorder/state_log.h"
#include "recorder/trigger.h"

struct State {
	struct state_setup setup;
	Worker *worker;
	GMutex orders_lock;
	Sideband *sideband;
	Images *images;
	KernelText *kernel; /* NULL if the kernel is not traced */
	JitReader *jit;
	StateLog *log;
	struct record_sink sink;
	Processes *processes;
	GAsyncQueue *inbox; /* events from other threads */
	GPtrArray *events; /* read, and not yet applied */
	int step_fd;
	uint64_t wall_offset_ns; /* from the monotonic clock */
	_Atomic uint64_t losses;
};

static void events_apply(State *state, struct event **events, size_t count);

static void process_scan(State *state, int32_t pid, uint64_t tsc)
{
	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);

	proc_scan(pid, tsc, state->setup.user_code, events);
	events_apply(state, (struct event **)events->pdata, events->len);
}

/* Events after `tsc` may be in what this finds. Applying them again comes to the same end. */
static struct error *machine_scan(State *state, uint64_t tsc)
{
	g_autoptr(GArray) pids = proc_list();

	processes_forget(state->processes);
	for (size_t i = 0; i < pids->len; i++)
		process_scan(state, (int32_t)g_array_index(pids, uint64_t, i), tsc);
	return state->kernel ? kernel_text_scan(state->kernel, NULL, tsc) : NULL;
}

static void task_put(State *state, struct record record)
{
	processes_complete(state->processes, &record.task);
	sink_put(state->sink, record);
}

static void record_apply(State *state, const struct record *record)
{
	bool is_orphan =
		record->kind == RECORD_FORK && !processes_space(state->processes, record->fork.parent_pid);

	if (record->kind == RECORD_TASK)
		task_put(state, *record);
	else
		sink_put(state->sink, *record);
	/* Its parent came and went unseen. */
	if (is_orphan)
		process_scan(state, record->fork.pid, record->tsc);
	if (record->kind == RECORD_TRIGGER)
		state->setup.on_trigger(state->setup.context,
					(struct firing){ record->tsc, g_strdup(record->trigger.text) });
	if (record->kind == RECORD_EXIT && !processes_space(state->processes, record->exit.pid))
		jit_reader_end(state->jit, record->exit.pid);
}

static void exec_apply(State *state, const struct record *name)
{
	int32_t pid = name->task.pid;

	sink_put(state->sink, (struct record){ RECORD_EXEC, name->tsc,
					       .exec = { pid, processes_survivor(state->processes, pid) } });
	task_put(state, *name);
	jit_reader_end(state->jit, pid);
}

static void notice_apply(State *state, const struct notice *notice, uint64_t tsc)
{
	g_autofree char *trigger = triggers_match(state->setup.triggers, notice);

	if (notice->kind == NOTICE_INNER_IDS)
		task_put(state, (struct record){ RECORD_TASK, tsc,
						 .task = { notice->pid, notice->tid, notice->inner.pid,
							   notice->inner.tid, notice->comm } });
	if (notice->kind == NOTICE_SIGNAL)
		sink_put(state->sink,
			 (struct record){ RECORD_SIGNAL, tsc,
					  .signal = { notice->pid, notice->tid, notice->signal.number,
						      notice->signal.code, notice->signal.address } });
	if (notice->kind == NOTICE_MODULE && state->kernel)
		log_error(kernel_text_scan(state->kernel, notice->module, tsc));
	if (trigger)
		record_apply(state, &(struct record){ RECORD_TRIGGER, tsc,
						      .trigger = { notice->pid, notice->tid, trigger } });
}

static void event_apply(State *state, struct event *event)
{
	struct record *record = &event->record;

	switch (event->kind) {
	case EVENT_RECORD:
		record_apply(state, record);
		break;
	case EVENT_EXEC:
		exec_apply(state, record);
		break;
	case EVENT_MAP:
		if (!event->opening)
			break;
		record->map.image = images_resolve(state->images, event->opening);
		sink_put(state->sink, *record);
		break;
	case EVENT_POKE:
		kernel_text_poke(state->kernel, event);
		break;
	case EVENT_KERNEL_CODE:
		kernel_text_add(state->kernel, event);
		break;
	case EVENT_KERNEL_CODE_GONE:
		address_space_remove_code(processes_space(state->processes, PID_KERNEL), record->code.start,
					  record->code.bytes.size);
		break;
	case EVENT_NOTICE:
		notice_apply(state, &event->notice, record->tsc);
		break;
	case EVENT_LOSS:
		break;
	}
}

/* Every file is asked for before any is waited for. */
static void events_apply(State *state, struct event **events, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct event *event = events[i];

		if (event->kind != EVENT_MAP)
			continue;
		event->file.elder_pid = probes_elder(state->setup.probes, event->record.map.pid);
		if (!jit_reader_offer(state->jit, event->record.map.pid, &event->file))
			event->opening = images_open(state->images, &event->file);
	}
	for (size_t i = 0; i < count; i++)
		event_apply(state, events[i]);
}

static void losses_repair(State *state, struct event **events, size_t count, uint64_t until_tsc)
{
	for (size_t i = 0; i < count; i++) {
		if (events[i]->kind != EVENT_LOSS)
			continue;
		state->losses++;
		sink_put(state->sink,
			 (struct record){ RECORD_LOSS, events[i]->record.tsc, .loss = { until_tsc } });
		log_error(machine_scan(state, until_tsc));
		return;
	}
}

static int event_compare(const void *a, const void *b)
{
	return COMPARE((*(struct event *const *)a)->record.tsc, (*(struct event *const *)b)->record.tsc);
}

/* What led to an event from before the reading began was read too, on whichever CPU. Later ones wait a turn.
 */
static uint64_t catch_up(State *state)
{
	GPtrArray *events = state->events;
	uint64_t now_tsc = tsc_now();

	for (struct event *event; (event = g_async_queue_try_pop(state->inbox));)
		g_ptr_array_add(events, event);
	sideband_read(state->sideband, events);
	g_ptr_array_sort(events, event_compare);

	size_t count = FIRST_WHERE(i, events->len, ((struct event *)events->pdata[i])->record.tsc > now_tsc);

	events_apply(state, (struct event **)events->pdata, count);
	losses_repair(state, (struct event **)events->pdata, count, now_tsc);
	g_ptr_array_remove_range(events, 0, count);
	if (events->len)
		worker_nudge(state->worker);
	return now_tsc;
}

/* The timer never expires; a step of the clock cancels it, which wakes the thread. */
static void steps_watch(State *state)
{
	timerfd_settime(state->step_fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
			&(struct itimerspec){ .it_value.tv_sec = INT64_MAX / NS_PER_SECOND - 1 }, NULL);

	struct clock_pair wall = clock_pair_read(CLOCK_REALTIME), steady = clock_pair_read(CLOCK_MONOTONIC);
	struct tsc_parameters tsc = timebase_parameters(state->setup.timebase);

	state->wall_offset_ns =
		wall.ns + (tsc_to_perf_ns(&tsc, steady.tsc) - tsc_to_perf_ns(&tsc, wall.tsc)) - steady.ns;
}

static void steps_note(State *state)
{
	uint64_t expirations, old_offset_ns = state->wall_offset_ns;

	if (read(state->step_fd, &expirations, sizeof(expirations)) >= 0 || errno != ECANCELED)
		return;

	struct clock_pair steady = clock_pair_read(CLOCK_MONOTONIC);

	steps_watch(state);
	sink_put(state->sink,
		 (struct record){ RECORD_CLOCK, steady.tsc - 1, .clock = { steady.ns + old_offset_ns } });
	sink_put(state->sink,
		 (struct record){ RECORD_CLOCK, steady.tsc, .clock = { steady.ns + state->wall_offset_ns } });
}

static void state_serve(void *context, enum order order)
{
	State *state = context;

	steps_note(state);
	if (order != ORDER_DRAIN)
		sideband_check(state->sideband, state->events);

	uint64_t tsc = catch_up(state);

	if (order != ORDER_DRAIN || ring_span_is_full(state->setup.ring))
		state_log_flush(state->log, tsc);
}

static void state_nudge(void *context)
{
	worker_nudge(((State *)context)->worker);
}

static struct error *sources_open(State *state)
{
	const struct state_setup *setup = &state->setup;
	struct sideband_setup sideband = { setup->probes, setup->timebase, state->worker, setup->user_code,
					   setup->kernel_code };

	worker_watch(state->worker, state->step_fd);
	steps_watch(state);
	return (setup->kernel_code ? kernel_text_open(state->images, state->sink, &state->kernel) : NULL)
		       ?: sideband_open(&sideband, &state->sideband);
}

struct error *state_open(const struct state_setup *setup, State **out)
{
	g_autoptr(State) state = g_new(State, 1);
	uint64_t start_tsc = tsc_now();

	*state = (State){ .setup = *setup,
			  .worker = worker_new(state_serve, state),
			  .images = images_new(setup->ring),
			  .inbox = g_async_queue_new_full(g_free),
			  .events = g_ptr_array_new_with_free_func(g_free),
			  .step_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK) };
	state->jit = jit_reader_new(setup->timebase, state->inbox);
	state->log = state_log_new(setup->ring, state->images, start_tsc);
	state->sink = state_log_sink(state->log);
	state->processes = state_log_processes(state->log);

	struct error *err = sources_open(state) ?: machine_scan(state, start_tsc);

	if (err)
		return err;
	state_log_flush(state->log, start_tsc);
	ring_on_span_full(setup->ring, state_nudge, state);
	worker_start(state->worker, "state");
	*out = g_steal_pointer(&state);
	return NULL;
}

void state_free(State *state)
{
	if (!state)
		return;
	ring_on_span_full(state->setup.ring, NULL, NULL);
	worker_free(state->worker);
	jit_reader_free(state->jit);
	sideband_free(state->sideband);
	kernel_text_free(state->kernel);
	state_log_free(state->log);
	images_free(state->images);
	g_async_queue_unref(state->inbox);
	g_ptr_array_unref(state->events);
	fd_clear(&state->step_fd);
	g_free(state);
}

uint64_t state_stack_switch_ip(const State *state)
{
	return state->kernel ? kernel_text_stack_switch_ip(state->kernel) : 0;
}

static void state_write(State *state)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&state->orders_lock);

	worker_order(state->worker, ORDER_FLUSH);
	worker_await(state->worker);
}

void state_flush(State *state)
{
	state_write(state);
	images_settle(state->images);
	jit_reader_settle(state->jit);
	state_write(state);
}

static void trigger_post(State *state, const char *text)
{
	struct event *event = event_new(EVENT_RECORD, tsc_now(), bytes_of_text(text));

	event->record.kind = RECORD_TRIGGER;
	event->record.trigger =
		(struct trigger_record){ TID_UNKNOWN, TID_UNKNOWN, (const char *)event->storage };
	g_async_queue_push(state->inbox, event);
}

void state_trigger(State *state, const char *text)
{
	if (text)
		trigger_post(state, text);
	state_write(state);
}

struct state_figures state_figures(State *state)
{
	return (struct state_figures){ state->losses, images_missing(state->images) };
}
