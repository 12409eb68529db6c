#include "decoder/analysis/stopwatch.h"

#include "decoder/threads/sideband.h"

struct thread_watch {
	struct time_parts used; /* but for running, which is the rest */
	uint64_t seen_until_tsc;
	/* What the records say of the wait that is under way or comes next, and of the one before. */
	struct wait next, last;
	bool has_left, woken_since_leaving, is_back, has_run;
};

struct Stopwatch {
	const Trace *trace;
	struct selection selection;
	Sideband *sideband; /* opened at the first wait that matters */
	struct sideband_event ahead;
	bool has_ahead;
	GArray *threads; /* struct thread_watch, by the thread's index */
	struct wait wait;
};

const char *time_part_name(enum time_part part)
{
	static const char *const names[TIME_PARTS] = { "running", "interrupts", "runnable", "blocked" };

	return names[part];
}

uint64_t time_parts_sum(const struct time_parts *parts)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < TIME_PARTS; i++)
		sum += parts->ns[i];
	return sum;
}

Stopwatch *stopwatch_new(const Trace *trace, const struct selection *selection)
{
	Stopwatch *stopwatch = g_new(Stopwatch, 1);

	*stopwatch = (Stopwatch){ .trace = trace,
				  .selection = *selection,
				  .threads = g_array_new(FALSE, TRUE, sizeof(struct thread_watch)) };
	stopwatch->selection.lanes = NULL; /* a waker can be on any */
	return stopwatch;
}

void stopwatch_free(Stopwatch *stopwatch)
{
	if (!stopwatch)
		return;
	sideband_free(stopwatch->sideband);
	g_array_unref(stopwatch->threads);
	g_free(stopwatch);
}

/* Valid until the next call. */
static struct thread_watch *watch_of(Stopwatch *stopwatch, const struct thread *thread)
{
	if (G_UNLIKELY(thread->index >= stopwatch->threads->len))
		g_array_set_size(stopwatch->threads, thread->index + 1);
	return &g_array_index(stopwatch->threads, struct thread_watch, thread->index);
}

static uint64_t ns_at(const Stopwatch *stopwatch, uint64_t tsc)
{
	return timebase_ns(&stopwatch->trace->timebase, tsc);
}

/*
 * Another CPU can stamp a wake while the sleeper is still on its way out. So the last early one stands in, if
 * the thread comes back without a later one.
 */
static void take_wake(struct thread_watch *watch, const struct sideband_event *event)
{
	if (watch->woken_since_leaving)
		return;
	watch->woken_since_leaving = watch->has_left;
	watch->next.woken = true;
	watch->next.in_interrupt = event->schedule->in_interrupt;
	watch->next.waker_lane = event->lane;
	watch->next.wake_tsc = event->tsc;
	watch->next.waker = event->schedule->from;
}

static void take_leaving(struct thread_watch *watch, const struct sideband_event *event)
{
	watch->next.woken &= watch->next.waker_lane != event->lane;
	watch->has_left = true;
	watch->is_back = false;
	watch->next.reason = event->schedule->reason;
	watch->next.lane = event->lane;
}

static void take_return(struct thread_watch *watch, const struct sideband_event *event)
{
	watch->last = watch->next;
	if (watch->last.reason != LEAVE_PREEMPTED)
		watch->last.lane = event->lane;
	watch->next = (struct wait){};
	watch->has_left = watch->woken_since_leaving = false;
	watch->is_back = true;
}

static void read_records(Stopwatch *stopwatch, uint64_t until_tsc)
{
	const struct sideband_event *event = &stopwatch->ahead;

	if (!stopwatch->sideband) {
		stopwatch->sideband = sideband_new(stopwatch->trace, &stopwatch->selection);
		stopwatch->has_ahead = sideband_next(stopwatch->sideband, &stopwatch->ahead);
	}
	while (stopwatch->has_ahead && event->tsc <= until_tsc) {
		if (event->kind == RECORD_WAKE && event->schedule->to)
			take_wake(watch_of(stopwatch, event->schedule->to), event);
		if (event->kind == RECORD_SWITCH && event->schedule->from)
			take_leaving(watch_of(stopwatch, event->schedule->from), event);
		if (event->kind == RECORD_SWITCH && event->schedule->to)
			take_return(watch_of(stopwatch, event->schedule->to), event);
		stopwatch->has_ahead = sideband_next(stopwatch->sideband, &stopwatch->ahead);
	}
}

static uint64_t ready_tsc(const struct thread_watch *watch, const struct wait *wait)
{
	if (wait->reason == LEAVE_PREEMPTED)
		return wait->left_tsc;
	if (wait->woken)
		return CLAMP(wait->wake_tsc, wait->left_tsc, wait->back_tsc);
	/* One that comes to a CPU with no wake since the selection began was ready by then. */
	return watch->has_run ? wait->back_tsc : wait->left_tsc;
}

static const struct wait *count_wait(Stopwatch *stopwatch, const struct thread *thread, uint64_t back_tsc)
{
	uint64_t left_tsc = MAX(watch_of(stopwatch, thread)->seen_until_tsc,
				MAX(stopwatch->selection.from_tsc, thread->born_tsc));

	if (left_tsc >= back_tsc)
		return NULL;
	read_records(stopwatch, back_tsc);

	struct thread_watch *watch = watch_of(stopwatch, thread);
	struct wait *wait = &stopwatch->wait;

	*wait = watch->is_back ? watch->last : watch->next;
	wait->woken &= watch->is_back || watch->woken_since_leaving;
	watch->last = (struct wait){};
	wait->thread = thread;
	wait->left_tsc = left_tsc;
	wait->back_tsc = watch->seen_until_tsc = back_tsc;
	wait->ready_tsc = ready_tsc(watch, wait);
	watch->used.ns[PART_BLOCKED] += ns_at(stopwatch, wait->ready_tsc) - ns_at(stopwatch, left_tsc);
	watch->used.ns[PART_RUNNABLE] += ns_at(stopwatch, back_tsc) - ns_at(stopwatch, wait->ready_tsc);
	return wait;
}

const struct wait *stopwatch_span(Stopwatch *stopwatch, const struct span *span, bool timing)
{
	const struct wait *wait = timing ? count_wait(stopwatch, span->thread, span->start_tsc) : NULL;
	struct thread_watch *watch = watch_of(stopwatch, span->thread);

	watch->seen_until_tsc = span->end_tsc;
	watch->has_run = true;
	return wait;
}

const struct wait *stopwatch_end(Stopwatch *stopwatch, const struct thread *thread)
{
	return count_wait(stopwatch, thread, MIN(stopwatch->selection.to_tsc, thread->exit_tsc));
}

/* Running stands still in an interrupt. Those nested in it are overruled, and so count once. */
void stopwatch_interrupt_opens(Stopwatch *stopwatch, const struct thread *thread, struct frame *frame)
{
	frame->user.number = stopwatch_read(stopwatch, thread, frame->start_tsc).ns[PART_RUNNING];
}

void stopwatch_interrupt_closes(Stopwatch *stopwatch, const struct thread *thread, const struct frame *frame)
{
	uint64_t running_ns = stopwatch_read(stopwatch, thread, frame->end_tsc).ns[PART_RUNNING];

	if ((int64_t)(running_ns - frame->user.number) > 0)
		watch_of(stopwatch, thread)->used.ns[PART_INTERRUPTS] += running_ns - frame->user.number;
}

struct time_parts stopwatch_read(Stopwatch *stopwatch, const struct thread *thread, uint64_t tsc)
{
	struct time_parts parts = watch_of(stopwatch, thread)->used;

	parts.ns[PART_RUNNING] = ns_at(stopwatch, tsc) - time_parts_sum(&parts);
	return parts;
}

struct time_parts stopwatch_since(Stopwatch *stopwatch, const struct thread *thread, uint64_t tsc,
				  const struct time_parts *reading)
{
	struct time_parts parts = stopwatch_read(stopwatch, thread, tsc);

	for (size_t i = 0; i < TIME_PARTS; i++)
		parts.ns[i] -= reading->ns[i];
	return parts;
}
