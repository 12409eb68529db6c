#include "decoder/formats/export/absences.h"

#include "decoder/threads/sideband.h"

struct search {
	const Trace *trace;
	const struct selection *selection;
	struct shortlist *out;
	GArray *states; /* by thread index */
	int64_t lost_until_ns;
	bool has_wakes;
};

struct state {
	struct absence absence; /* its thread is NULL unless one has begun */
	bool on_cpu;
	bool woken_early; /* absence.wake came during its last turn, and counts if no other follows */
	bool left_selected_lane;
};

static struct state *state_of(struct search *search, const struct thread *thread)
{
	if (thread->index >= search->states->len)
		g_array_set_size(search->states, thread->index + 1);
	return &g_array_index(search->states, struct state, thread->index);
}

static void offer(struct search *search, struct absence *absence, uint64_t end_tsc)
{
	absence->time.end_ns = timebase_ns(&search->trace->timebase, end_tsc);
	if (absence->thread && absence->time.start_ns >= search->lost_until_ns &&
	    selection_has_thread_at(search->selection, absence->thread, end_tsc) &&
	    shortlist_offer(search->out, absence->time))
		shortlist_add(search->out, absence);
}

static void arrive(struct search *search, struct state *state, const struct sideband_event *event)
{
	if (state->woken_early && state->absence.kind == ABSENCE_UNEXPLAINED)
		state->absence.kind = ABSENCE_WOKEN;
	if (state->left_selected_lane || selection_has_lane(search->selection, event->lane))
		offer(search, &state->absence, event->tsc);
	*state = (struct state){ .on_cpu = true };
}

static void leave(struct search *search, struct state *state, const struct sideband_event *event, int64_t ns)
{
	const struct thread *thread = event->schedule->from;
	bool preempted = event->schedule->reason == LEAVE_PREEMPTED;
	/* perf's switch records do not tell death from sleep. */
	bool dead = event->schedule->reason == LEAVE_DEAD || (!preempted && thread->exit_tsc <= event->tsc);

	state->absence.time.start_ns = ns;
	state->absence.thread = dead ? NULL : thread;
	state->absence.kind = preempted ? ABSENCE_PREEMPTED : ABSENCE_UNEXPLAINED;
	state->on_cpu = false;
	state->left_selected_lane = selection_has_lane(search->selection, event->lane);
}

static void take_switch(struct search *search, const struct sideband_event *event, int64_t ns)
{
	const struct schedule_event *change = event->schedule;

	if (change->kind == RECORD_SWITCH && change->from && !change->from->idle)
		leave(search, state_of(search, change->from), event, ns);
	if (change->to && !change->to->idle)
		arrive(search, state_of(search, change->to), event);
}

static void take_wake(struct search *search, const struct sideband_event *event, int64_t ns)
{
	const struct schedule_event *wake = event->schedule;
	struct state *state = state_of(search, wake->to);
	struct absence *absence = &state->absence;

	search->has_wakes = true;
	if (absence->kind != ABSENCE_UNEXPLAINED)
		return;
	absence->wake = (struct wake){ ns, wake->in_interrupt ? NULL : wake->from, event->lane };
	state->woken_early = state->on_cpu;
	if (state->on_cpu)
		return;
	if (!absence->thread || absence->time.start_ns < search->lost_until_ns)
		absence->time.start_ns = ns;
	absence->thread = wake->to;
	absence->kind = ABSENCE_WOKEN;
}

static void take_event(struct search *search, const struct sideband_event *event)
{
	const struct timebase *timebase = &search->trace->timebase;
	int64_t ns = timebase_ns(timebase, event->tsc);

	if (event->kind == RECORD_LOSS) {
		uint64_t until_tsc = MIN(event->schedule->until_tsc, search->selection->to_tsc);

		search->lost_until_ns = MAX(search->lost_until_ns, timebase_ns(timebase, until_tsc));
	} else if (event->kind != RECORD_WAKE) {
		take_switch(search, event, ns);
	} else if (event->schedule->to) {
		take_wake(search, event, ns);
	}
}

static int state_compare(const void *left, const void *right)
{
	const struct thread *a = ((const struct state *)left)->absence.thread;
	const struct thread *b = ((const struct state *)right)->absence.thread;

	return a && b ? thread_compare(a, b) : !a - !b;
}

static void find_running(struct search *search)
{
	g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(struct slice));
	const Trace *trace = search->trace;
	uint64_t tsc = search->selection->from_tsc;

	for (size_t i = 0; i < trace->lanes->len; i++) {
		schedule_slices(trace->schedule, g_array_index(trace->lanes, uint32_t, i), tsc, tsc, slices);

		const struct thread *thread =
			g_array_index(slices, struct slice, slices_find(slices, tsc)).thread;

		if (thread)
			state_of(search, thread)->on_cpu = true;
	}
}

static void offer_unfinished(struct search *search)
{
	g_array_sort(search->states, state_compare);
	for (size_t i = 0; i < search->states->len; i++) {
		struct state *state = &g_array_index(search->states, struct state, i);

		if (search->has_wakes && !state->woken_early && state->absence.kind == ABSENCE_UNEXPLAINED)
			state->absence.kind = ABSENCE_BLOCKED;
		if (state->left_selected_lane)
			offer(search, &state->absence, search->selection->to_tsc);
	}
}

void absences_find(const Trace *trace, const struct selection *selection, struct shortlist *out)
{
	/* A thread is woken from any lane, and may have its next turn on any. */
	struct selection everywhere = { .from_tsc = selection->from_tsc, .to_tsc = selection->to_tsc };
	g_autoptr(Sideband) sideband = sideband_new(trace, &everywhere);
	g_autoptr(GArray) states = g_array_new(FALSE, TRUE, sizeof(struct state));
	struct search search = { trace, selection, out, states, INT64_MIN, false };

	find_running(&search);
	for (struct sideband_event event; sideband_next(sideband, &event);)
		if (event.schedule)
			take_event(&search, &event);
	offer_unfinished(&search);
}
