#include "decoder/formats/import/switches.h"

static const struct running_record nobody_known = { TID_UNKNOWN, TID_UNKNOWN };

struct switches switches_start(Draft *draft, uint32_t cpu)
{
	return (struct switches){ .draft = draft, .cpu = cpu, .current = nobody_known };
}

void switches_finish(struct switches *switches)
{
	if (switches->leaving.kind)
		draft_add_schedule(switches->draft, switches->cpu, &switches->leaving);
	switches->leaving.kind = 0;
}

static void add(struct switches *switches, const struct record *record)
{
	switches_finish(switches);
	draft_add_schedule(switches->draft, switches->cpu, record);
}

static struct running_record thread_named(int32_t pid, int32_t tid)
{
	return tid < 0 || pid < 0 ? nobody_known : (struct running_record){ pid, tid };
}

static struct running_record thread_in_body(const struct perf_event *event)
{
	struct reader r = reader_over(event->body, "thread");
	int32_t pid = (int32_t)reader_le32(&r);

	return event->type == PERF_RECORD_SWITCH ? nobody_known : thread_named(pid, (int32_t)reader_le32(&r));
}

static void take_out(struct switches *switches, const struct perf_event *event)
{
	struct running_record prev = thread_named(event->pid, event->tid), next = thread_in_body(event);
	const struct switch_record *waiting = &switches->leaving.switched;
	enum leave_reason reason =
		event->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? LEAVE_PREEMPTED : LEAVE_SLEEP;

	/* By its last switch a thread may have been reaped, and the kernel no longer knows its id. */
	if (prev.tid == TID_UNKNOWN && !switches->leaving.kind) {
		prev = switches->current;
		reason = reason == LEAVE_SLEEP ? LEAVE_DEAD : reason;
	}
	/* Every event that asks for switches reports them. */
	if (switches->leaving.kind && waiting->next_tid == next.tid &&
	    (waiting->prev_tid == prev.tid || prev.tid == TID_UNKNOWN))
		return;
	switches_finish(switches);
	switches->leaving = (struct record){ .kind = RECORD_SWITCH,
					     .tsc = event->tsc,
					     .switched = { prev.pid, prev.tid, next.pid, next.tid, reason } };
	switches->current = next;
}

static void take_in(struct switches *switches, const struct perf_event *event)
{
	struct running_record prev = thread_in_body(event), next = thread_named(event->pid, event->tid);

	if (next.tid == switches->current.tid)
		switches_finish(switches);
	else
		add(switches, &(struct record){ .kind = RECORD_SWITCH,
						.tsc = event->tsc,
						.switched = { prev.pid, prev.tid, next.pid, next.tid,
							      LEAVE_UNKNOWN } });
	switches->current = next;
}

static void take_start(struct switches *switches, const struct perf_event *event)
{
	struct running_record running = thread_in_body(event);

	if (running.tid == switches->current.tid)
		return;
	add(switches, &(struct record){ .kind = RECORD_RUNNING, .tsc = event->tsc, .running = running });
	switches->current = running;
}

/* A trace that follows a task stops after the out record, and all of it until then is that task's. */
static void take_stop(struct switches *switches, const struct perf_event *event)
{
	const struct switch_record *waiting = &switches->leaving.switched;

	switches->stops++;
	if (!switches->leaving.kind || event->tid != waiting->prev_tid)
		return;
	switches->stops_in_switches++;
	switches->leaving.tsc = MAX(switches->leaving.tsc, event->tsc);
	switches_finish(switches);
}

/* A thread's own events end with it, before its last switch. */
static void take_exit(struct switches *switches, const struct perf_event *event)
{
	if (event->tid != switches->current.tid)
		return;
	add(switches,
	    &(struct record){ .kind = RECORD_SWITCH,
			      .tsc = event->tsc,
			      .switched = { event->pid, event->tid, TID_UNKNOWN, TID_UNKNOWN, LEAVE_DEAD } });
	switches->current = nobody_known;
}

void switches_take(struct switches *switches, const struct perf_event *event)
{
	switch (event->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		(event->misc & PERF_RECORD_MISC_SWITCH_OUT ? take_out : take_in)(switches, event);
		break;
	case PERF_RECORD_ITRACE_START:
		take_start(switches, event);
		break;
	case PERF_RECORD_EXIT:
		take_exit(switches, event);
		break;
	case PERF_RECORD_AUX:
		take_stop(switches, event);
		break;
	case PERF_RECORD_LOST:
		add(switches, &(struct record){ .kind = RECORD_LOSS,
						.tsc = switches->last_tsc,
						.loss = { MAX(event->tsc, switches->last_tsc) } });
		switches->current = nobody_known;
		break;
	default:
		break;
	}
	switches->last_tsc = MAX(switches->last_tsc, event->tsc);
}
