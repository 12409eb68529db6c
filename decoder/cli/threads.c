#include "decoder/analysis/activity.h"
#include "decoder/cli/command.h"
#include "decoder/cli/fields.h"

#define MIN_COMM_WIDTH 16
#define MAX_COMM_WIDTH 40

static void print_json(struct invocation *invocation, const struct activity *activity)
{
	const struct thread *thread = activity->thread;
	Output *out = invocation->out;

	json_row_begin(out);
	json_thread(invocation, thread, activity->last_tsc);
	if (thread->process->inner_pid)
		json_number(out, "inner_pid", thread->process->inner_pid);
	if (thread->inner_tid)
		json_number(out, "inner_tid", thread->inner_tid);
	json_number(out, "instructions", (int64_t)activity->instructions);
	json_number(out, "calls", (int64_t)activity->calls);
	json_number(out, "gaps", (int64_t)activity->gaps);
	json_number(out, "on_cpu_ns", (int64_t)activity->on_cpu_ns);
	json_row_end(out);
}

static void print_text(Output *out, const struct activity *activity, int comm_width)
{
	const struct thread *thread = activity->thread;
	const struct identity *identity = thread_identity(thread, activity->last_tsc);
	char duration[DURATION_TEXT_BYTES];

	output_printf(out, "%8d %8d  ", thread->process->pid, identity->tid);
	output_name(out, identity->comm, comm_width);
	output_number(out, activity->instructions, 15);
	output_number(out, activity->calls, 13);
	output_printf(out, "%10s", duration_format(activity->on_cpu_ns, duration));
	output_number(out, activity->gaps, 7);
	if (thread->inner_tid && thread->inner_tid != identity->tid)
		output_printf(out, "  (tid %d in its namespace)", thread->inner_tid);
	output_text(out, "\n");
}

/* The names of kernel threads can be longer than others. */
static int widest_comm(const GArray *activities)
{
	size_t width = MIN_COMM_WIDTH;

	for (size_t i = 0; i < activities->len; i++) {
		const struct activity *activity = &g_array_index(activities, struct activity, i);

		width = MAX(width, strnlen(thread_identity(activity->thread, activity->last_tsc)->comm,
					   MAX_COMM_WIDTH));
	}
	return (int)width;
}

static struct error *threads_run(struct invocation *invocation)
{
	g_autoptr(Workers) workers = invocation_workers(invocation, NULL);
	g_autoptr(GArray) activities = activity_measure(workers, &invocation->selection);
	int comm_width = widest_comm(activities);

	if (!invocation->json)
		output_printf(invocation->out, "%8s %8s  %-*s%15s%13s%10s%7s\n", "PID", "TID", comm_width,
			      "COMM", "INSTRUCTIONS", "CALLS", "ON CPU", "GAPS");
	for (size_t i = 0; i < activities->len; i++) {
		if (invocation->json)
			print_json(invocation, &g_array_index(activities, struct activity, i));
		else
			print_text(invocation->out, &g_array_index(activities, struct activity, i),
				   comm_width);
	}
	return NULL;
}

const struct command threads_command = {
	.name = "threads",
	.arguments = "BUNDLE",
	.summary = "List the threads that ran",
	.examples = "  flightpt threads app.fpt\n"
		    "  flightpt threads app.fpt --cpu 3 --last 10ms --json",
	.run = threads_run,
};
