#include "decoder/formats/export/absences.h"

#include "decoder/threads/sideband.h"

struct search {
	const Trace *trace;
	const struct selection *selection;
	struct shortlist *out;
	GArray *states; /* by thread index */
	int64_t lost_until_ns;
};

struct state {
	struct absence absence; /* its thread is NULL unless one has begun */
	bool on_cpu;
	bool left_selected_lane;
};

static struct state *state_of(struct search *search, const struct thread *thread)
{
	if (thread->index >= search->states->len)
		g_array_set_size(search->states, thread->index + 1);
	return &g_array_index(search->states, struct state, thread->index);
}

static void end_absence(struct search *search, struct state *state, uint64_t tsc, bool on_selected_lane)
{
	struct absence *absence = &state->absence;

	absence->time.end_ns = timebase_ns(&search->trace->timebase, tsc);
	if (absence->thread && (on_selected_lane || state->left_selected_lane) &&
	    absence->time.start_ns >= search->lost_until_ns &&
	    selection_has_thread_at(search->selection, absence->thread, tsc) &&
	    shortlist_offer(search->out, absence->time))
		shortlist_add(search->out, absence);
	*state = (struct state){ .on_cpu = true };
}

/* perf's switch records do not tell death from sleep. */
static bool is_last_turn(const struct schedule_event *change)
{
	return change->reason == LEAVE_DEAD ||
	       (change->reason != LEAVE_PREEMPTED && change->from->exit_tsc <= change->tsc);
}

static void take_switch(struct search *search, const struct sideband_event *event, int64_t ns)
{
	const struct schedule_event *change = event->schedule;
	bool selected = selection_has_lane(search->selection, event->lane);

	if (change->kind == RECORD_SWITCH && change->from && !change->from->idle)
		*state_of(search, change->from) = (struct state){
			.absence = { .time.start_ns = ns,
				     .thread = is_last_turn(change) ? NULL : change->from,
				     .preempted = change->reason == LEAVE_PREEMPTED },
			.left_selected_lane = selected,
		};
	if (change->to && !change->to->idle)
		end_absence(search, state_of(search, change->to), event->tsc, selected);
}

static void take_wake(struct search *search, const struct sideband_event *event, int64_t ns)
{
	const struct schedule_event *wake = event->schedule;
	struct state *state = state_of(search, wake->to);
	struct absence *absence = &state->absence;

	if (state->on_cpu || absence->woken || absence->preempted)
		return;
	if (!absence->thread || absence->time.start_ns < search->lost_until_ns)
		absence->time.start_ns = ns;
	absence->thread = wake->to;
	absence->woken = true;
	absence->wake_ns = ns;
	absence->waker = wake->in_interrupt ? NULL : wake->from;
	absence->wake_lane = event->lane;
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

void absences_find(const Trace *trace, const struct selection *selection, struct shortlist *out)
{
	/* A thread is woken from any lane, and may have its next turn on any. */
	struct selection everywhere = { .from_tsc = selection->from_tsc, .to_tsc = selection->to_tsc };
	g_autoptr(Sideband) sideband = sideband_new(trace, &everywhere);
	g_autoptr(GArray) states = g_array_new(FALSE, TRUE, sizeof(struct state));
	struct search search = { trace, selection, out, states, INT64_MIN };

	for (struct sideband_event event; sideband_next(sideband, &event);)
		if (event.schedule)
			take_event(&search, &event);
	g_array_sort(states, state_compare);
	for (size_t i = 0; i < states->len; i++)
		end_absence(&search, &g_array_index(states, struct state, i), selection->to_tsc, false);
}
