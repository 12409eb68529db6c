#include "decoder/cli/backtrace.h"
#include "decoder/cli/fields.h"
#include "decoder/cli/stack_options.h"

static const char *at_text;

static const struct command_option options[] = {
	{ "at", 0, "TIME", OPTION_TEXT, &at_text,
	  "The moment, written as for --from, or an id (default: the end)" },
	LOOK_BACK_OPTION,
	{},
};

/* A time means the last tick of its nanosecond, so that a call which starts then is on the stack. */
static struct error *find_moment(const struct invocation *invocation, uint64_t *out_tsc)
{
	const Trace *trace = invocation->trace;
	char length[DURATION_TEXT_BYTES];
	struct id_target target;
	struct id id;

	*out_tsc = invocation->selection.to_tsc;
	if (!at_text)
		return NULL;

	struct error *err = id_parse(at_text, &id);

	if (!err) {
		err = trace->manifest->timed ? id_resolve(trace, &id, &target)
					     : error_new("this trace has no time");
		*out_tsc = err ? 0 : target.tsc;
		return err;
	}
	error_free(err);
	err = moment_parse(trace, at_text, out_tsc);
	if (err)
		return err;
	if (*out_tsc > trace->manifest->end_tsc ||
	    timebase_ns(&trace->timebase, *out_tsc) <
		    timebase_ns(&trace->timebase, trace->manifest->start_tsc))
		return usage_error(error_remedy(
			error_new("that moment is outside the bundle"), "the bundle ends %s after its start",
			duration_format(timebase_ns(&trace->timebase, trace->manifest->end_tsc), length)));
	*out_tsc = MIN(timebase_tsc(&trace->timebase, timebase_ns(&trace->timebase, *out_tsc) + 1) - 1,
		       trace->manifest->end_tsc);
	return NULL;
}

static void print_json(struct invocation *invocation, const struct snapshot *snapshot, uint64_t tsc)
{
	Output *out = invocation->out;

	json_row_begin(out);
	json_thread(invocation, snapshot->thread, tsc);
	json_bool(out, "on_cpu", snapshot->on_cpu);
	json_cpu(invocation, snapshot->lane);
	json_time(invocation, "time_ns", snapshot->tsc);
	json_string(out, "gap", snapshot->gap ? gap_cause_name(snapshot->gap) : NULL);
	json_bool(out, "unread", snapshot->unread);
	json_bool(out, "too_deep", snapshot->too_deep);
	backtrace_json(invocation, "frames", snapshot);
	json_row_end(out);
}

static void print_text(struct invocation *invocation, const struct snapshot *snapshot, uint64_t tsc)
{
	const struct timebase *timebase = &invocation->trace->timebase;
	Output *out = invocation->out;
	char duration[DURATION_TEXT_BYTES];

	text_thread_title(out, snapshot->thread, tsc);
	if (!snapshot->on_cpu)
		output_printf(out, ", last ran %s before",
			      duration_format(timebase_duration_ns(timebase, tsc - MIN(tsc, snapshot->tsc)),
					      duration));
	else if (snapshot->thread->idle || invocation->trace->manifest->per_thread)
		output_text(out, ", running");
	else
		output_printf(out, ", running on CPU %u", snapshot->lane);
	output_text(out, "\n");
	backtrace_text(invocation, snapshot);
}

static struct error *stack_run(struct invocation *invocation)
{
	uint64_t look_back, tsc;
	struct error *err = look_back_parse(invocation, &look_back) ?: stacks_check(invocation) ?: error_context(find_moment(invocation, &tsc), "--at");

	if (err)
		return err;

	g_autoptr(Workers) workers = stack_workers(invocation);
	g_autoptr(GArray) snapshots = stacks_at(workers, &invocation->selection, tsc, look_back);
	size_t shown = 0;

	for (size_t i = 0; i < snapshots->len; i++) {
		const struct snapshot *snapshot = &g_array_index(snapshots, struct snapshot, i);

		if (snapshot->thread->idle && (!snapshot->on_cpu || !snapshot->frames->len))
			continue;
		output_text(invocation->out, shown++ && !invocation->json ? "\n" : "");
		(invocation->json ? print_json : print_text)(invocation, snapshot, tsc);
	}
	if (!shown)
		g_printerr("flightpt: no selected thread was alive then and had run within the look-back\n");
	return NULL;
}

const struct command stack_command = {
	.name = "stack",
	.arguments = "BUNDLE",
	.summary = "Show every thread's stack at one moment",
	.examples = "  flightpt stack app.fpt --at 1.25ms\n"
		    "  flightpt stack app.fpt --at trigger --comm app --look-back all",
	.options = options,
	.run = stack_run,
};
