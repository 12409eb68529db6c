#include "bundle/text.h"
#include "decoder/analysis/call_list.h"
#include "decoder/cli/fields.h"
#include "decoder/cli/labels.h"
#include "decoder/cli/stack_options.h"

#define MAX_INDENT_LEVELS 48
#define ID_WIDTH 18
#define DURATION_WIDTH 10
#define INSNS_WIDTH 13

static struct {
	uint64_t depth, min_duration_ns;
	GPtrArray *functions;
} chosen = { .depth = UINT64_MAX };

static const struct command_option options[] = {
	{ "depth", 0, "N", OPTION_NUMBER, &chosen.depth,
	  "Only down to depth N; with --function, N levels below it" },
	{ "min-duration", 0, "TIME", OPTION_DURATION, &chosen.min_duration_ns,
	  "Only calls that took this long" },
	{ "function", 0, "NAME", OPTION_TEXTS, &chosen.functions,
	  "Only calls of this function, with their callees; may be repeated" },
	LOOK_BACK_OPTION,
	{ 0 },
};

struct printer {
	struct invocation *invocation;
	Labels *labels;
	const struct thread *last_thread;
	uint64_t rows;
};

static void json_call(const struct printer *printer, const struct thread *thread,
		      const struct listed_call *call)
{
	struct invocation *invocation = printer->invocation;
	const struct timebase *timebase = &invocation->trace->timebase;
	const struct call_outcome *outcome = &call->outcome;
	Output *out = invocation->out;

	json_row_begin(out);
	json_id(out, &call->id);
	json_number(out, "pid", thread->process->pid);
	json_number(out, "tid", thread_identity(thread, call->start_tsc)->tid);
	json_cpu(invocation, call->id.lane);
	json_key(out, "function");
	labels_write(printer->labels, call->kind, call->function);
	json_key(out, "caller");
	labels_write(printer->labels, call->caller_kind, call->caller);
	json_number(out, "depth", call->depth);
	json_time(invocation, "start_ns", call->start_tsc);
	if (timebase->timed) {
		json_number(out, "duration_ns",
			    timebase_ns(timebase, outcome->end_tsc) - timebase_ns(timebase, call->start_tsc));
		json_number(out, "on_cpu_ns", (int64_t)timebase_duration_ns(timebase, outcome->on_cpu_ticks));
	} else {
		json_string(out, "duration_ns", NULL);
		json_string(out, "on_cpu_ns", NULL);
	}
	json_number(out, "instructions", (int64_t)outcome->insns);
	json_number(out, "self_instructions", (int64_t)outcome->self_insns);
	json_string(out, "end", frame_end_name(outcome->end));
	json_bool(out, "inferred", outcome->inferred);
	json_bool(out, "interpolated", outcome->interpolated);
	json_bool(out, "tail", call->tail);
	json_bool(out, "continued", call->continued);
	json_bool(out, "kernel", call->kernel);
	json_row_end(out);
}

static void text_times(Output *out, const struct timebase *timebase, const struct listed_call *call)
{
	char duration[DURATION_TEXT_BYTES];

	if (!timebase->timed) {
		output_printf(out, "%-12s%*s", "-", DURATION_WIDTH, "-");
		return;
	}

	int64_t start_ns = timebase_ns(timebase, call->start_tsc);
	size_t length = duration_put(timebase_ns(timebase, call->outcome.end_tsc) - start_ns, duration);

	output_time(out, start_ns);
	output_spaces(out, DURATION_WIDTH - 1 - MIN(length, DURATION_WIDTH - 2));
	output_bytes(out, call->outcome.interpolated ? "~" : " ", 1);
	output_bytes(out, duration, length);
}

static void text_notes(Output *out, const struct listed_call *call)
{
	static const char *const ends[] = { [END_UNWIND] = "  (unwound)",
					    [END_GAP] = "  (cut by a gap)",
					    [END_OPEN] = "  (still open)",
					    [END_SUSPENDED] = "  (suspended)" };

	if (call->tail)
		output_text(out, "  (tail call)");
	if (call->continued)
		output_text(out, "  (continued)");
	if (call->outcome.inferred)
		output_text(out, "  (inferred)");
	if (ends[call->outcome.end])
		output_text(out, ends[call->outcome.end]);
}

static void text_call(const struct printer *printer, const struct listed_call *call)
{
	Output *out = printer->invocation->out;
	size_t id_length = id_format(&call->id, output_reserve(out, ID_TEXT_BYTES));

	out->used += id_length;
	output_spaces(out, ID_WIDTH + 1 - MIN(id_length, ID_WIDTH));
	text_times(out, &printer->invocation->trace->timebase, call);
	output_number(out, call->outcome.insns, INSNS_WIDTH);
	output_spaces(out, 2 + 2 * MIN(call->depth, MAX_INDENT_LEVELS));
	if (call->depth > MAX_INDENT_LEVELS) {
		output_number(out, call->depth, 0);
		output_text(out, ": ");
	}
	labels_write(printer->labels, call->kind, call->function);
	text_notes(out, call);
	output_text(out, "\n");
}

static void text_title(const struct printer *printer, const struct thread *thread, uint64_t tsc)
{
	Output *out = printer->invocation->out;

	output_text(out, printer->rows ? "\n" : "");
	text_thread_title(out, thread, tsc);
	output_printf(out, "\n%-*s %-12s%*s%*s  CALL\n", ID_WIDTH, "ID", "START", DURATION_WIDTH, "DURATION",
		      INSNS_WIDTH, "INSTRUCTIONS");
}

static bool print_calls(void *context, const struct thread *thread, const struct listed_call *calls,
			size_t count)
{
	struct printer *printer = context;
	const struct invocation *invocation = printer->invocation;

	if (!invocation->json && thread != printer->last_thread)
		text_title(printer, thread, calls[count - 1].start_tsc);
	for (size_t i = 0; i < count && !output_failed(invocation->out); i++) {
		if (invocation->json)
			json_call(printer, thread, &calls[i]);
		else
			text_call(printer, &calls[i]);
	}
	printer->last_thread = thread;
	printer->rows += count;
	return !output_failed(invocation->out);
}

static struct error *find_functions(Symbols *symbols, GHashTable *set)
{
	for (size_t i = 0; i < chosen.functions->len; i++) {
		g_autoptr(GPtrArray) found = NULL;
		struct error *err = symbols_search(symbols, chosen.functions->pdata[i], &found);

		if (err)
			return err;
		for (size_t j = 0; j < found->len; j++)
			g_hash_table_add(set, found->pdata[j]);
	}
	return NULL;
}

static struct error *calls_run(struct invocation *invocation)
{
	g_autoptr(GHashTable) functions = chosen.functions ? g_hash_table_new(NULL, NULL) : NULL;
	struct call_filter filter = {
		.levels = MIN(chosen.depth, UINT32_MAX) + 1,
		.min_ticks = timebase_ticks(&invocation->trace->timebase, chosen.min_duration_ns),
		.functions = functions,
	};
	struct error *err = look_back_parse(invocation, &filter.look_back) ?: stacks_check(invocation);

	if (!err && chosen.min_duration_ns && !invocation->trace->timebase.timed)
		err = usage_error(error_new("--min-duration: this trace has no time"));
	if (err || (functions && (err = find_functions(invocation->symbols, functions))))
		return err;

	g_autoptr(Workers) workers = stack_workers(invocation);
	g_autoptr(Labels) labels = labels_new(invocation);
	struct printer printer = { .invocation = invocation, .labels = labels };

	if (!calls_list(workers, &invocation->selection, &filter, print_calls, &printer))
		g_printerr("flightpt: a stack grew too deep to hold, and was cut as if by a gap\n");
	if (!printer.rows)
		g_printerr("flightpt: no call matches the selection\n");
	return NULL;
}

const struct command calls_command = {
	.name = "calls",
	.arguments = "BUNDLE",
	.summary = "Show each thread's calls as a tree",
	.examples = "  flightpt calls app.fpt --comm app --min-duration 10us\n"
		    "  flightpt calls app.fpt --function handle_request --depth 2\n"
		    "  flightpt calls app.fpt --tid 4711 --last 200us --json",
	.options = options,
	.run = calls_run,
};
