#include "decoder/analysis/latency.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <unistd.h>

#include "decoder/cli/fields.h"
#include "decoder/cli/finding.h"
#include "decoder/cli/stack_options.h"
#include "decoder/cli/suggestion.h"
#include "decoder/formats/sorter.h"

#define UNLIMITED UINT64_MAX
#define TEXT_ROWS 5
#define SORT_MEMORY_BYTES (32U << 20)
#define BAR_COLUMNS 40
#define MAX_LISTED_FUNCTIONS 3

static uint64_t count = UNLIMITED;

static const struct command_option options[] = {
	{ "count", 'n', "N", OPTION_NUMBER, &count,
	  "List the N slowest calls (default: 5, and all with --json)" },
	{},
};

static void say_functions(Output *out, const GPtrArray *functions)
{
	for (size_t i = 0; i < MIN(functions->len, MAX_LISTED_FUNCTIONS); i++) {
		output_text(out, i ? ", " : "");
		output_name(out, function_name(functions->pdata[i]), 0);
		output_text(out, " in ");
		output_name(out, function_file(functions->pdata[i]), 0);
	}
	if (functions->len > MAX_LISTED_FUNCTIONS)
		output_printf(out, " and %u more", functions->len - MAX_LISTED_FUNCTIONS);
}

static void say_counts(Output *out, const GPtrArray *functions, const Latency *latency)
{
	say_functions(out, functions);
	output_printf(out, ": %" PRIu64 " complete call%s\n", latency->calls, latency->calls == 1 ? "" : "s");
	if (latency->cut_by_gap || latency->cut_by_edge)
		output_printf(out,
			      "Left out: %" PRIu64 " cut by a gap, %" PRIu64 " not seen from start to end\n",
			      latency->cut_by_gap, latency->cut_by_edge);
	else if (!latency->calls)
		output_text(out, "It was not called in the selection. Where it is inlined, it has no calls: "
				 "ask for its caller.\n");
}

static void say_distribution(Output *out, const Latency *latency)
{
	static const struct {
		const char *name;
		unsigned int per_mille;
	} quantiles[] = { { "min", 0 },	  { "p50", 500 },   { "p90", 900 },
			  { "p99", 990 }, { "p99.9", 999 }, { "max", 1000 } };

	for (size_t i = 0; i < G_N_ELEMENTS(quantiles); i++)
		output_printf(out, "%s%s %s", i ? "   " : "", quantiles[i].name,
			      DURATION(durations_quantile(latency->durations, quantiles[i].per_mille)));
	output_printf(out, "\nIn all %s: ", DURATION(time_parts_sum(&latency->total)));
	say_parts(out, &latency->total);
	output_text(out, "\n");
	if (latency->resolution_ns == UINT64_MAX)
		output_text(out, "This trace has few timing packets: all these times are interpolated.\n");
	else if (durations_quantile(latency->durations, 0) < latency->resolution_ns)
		output_printf(out, "Times under %s are interpolated between timing packets.\n",
			      DURATION(latency->resolution_ns));
}

/* 0, 1, 2, 5, 10, 20, 50, ... */
static uint64_t bucket_start(unsigned int bucket)
{
	uint64_t ns = bucket ? (uint64_t[]){ 1, 2, 5 }[(bucket - 1) % 3] : 0;

	for (; bucket > 3; bucket -= 3)
		if (ckd_mul(&ns, ns, 10))
			return UINT64_MAX;
	return ns;
}

static void say_histogram(Output *out, Durations *durations)
{
	uint64_t counts[60], most = 0;
	unsigned int first = G_N_ELEMENTS(counts), last = 0;

	for (unsigned int i = 0; i < G_N_ELEMENTS(counts); i++) {
		counts[i] = durations_count_below(durations, bucket_start(i + 1)) -
			    durations_count_below(durations, bucket_start(i));
		most = MAX(most, counts[i]);
		first = counts[i] ? MIN(first, i) : first;
		last = counts[i] ? i : last;
	}
	output_text(out, "\n");
	for (unsigned int i = first; i <= last; i++) {
		if (!counts[i]) {
			output_text(out, counts[i - 1] ? "         ...\n" : "");
			continue;
		}
		output_printf(out, "%8s to %-8s", DURATION(bucket_start(i)), DURATION(bucket_start(i + 1)));
		output_number(out, counts[i], 11);
		output_text(out, " ");
		for (uint64_t column = 0; column * most < counts[i] * BAR_COLUMNS; column++)
			output_text(out, "#");
		output_text(out, "\n");
	}
}

static void say_call(const struct invocation *invocation, const struct timed_call *call)
{
	const struct identity *identity = thread_identity(call->thread, call->start_tsc);
	Output *out = invocation->out;
	char id[ID_TEXT_BYTES];

	id_format(&call->id, id);
	output_printf(out, "%-16s%10s", id, DURATION(call->duration_ns));
	for (size_t i = 0; i < TIME_PARTS; i++)
		output_printf(out, "%11s", call->parts.ns[i] ? DURATION(call->parts.ns[i]) : "-");
	output_text(out, "  ");
	say_moment(invocation, call->start_tsc);
	output_printf(out, "%8d ", identity->tid);
	output_name(out, identity->comm, 0);
	output_text(out, "\n");
}

static void json_call(struct invocation *invocation, const Latency *latency, const struct timed_call *call)
{
	Output *out = invocation->out;

	json_row_begin(out);
	json_id(out, &call->id);
	json_thread(invocation, call->thread, call->start_tsc);
	json_string(out, "function", function_name(call->function));
	json_time(invocation, "start_ns", call->start_tsc);
	json_parts(out, &call->parts);
	json_bool(out, "interpolated", call->duration_ns < latency->resolution_ns);
	json_row_end(out);
}

static void list_calls(struct invocation *invocation, const Latency *latency, Sorter *sorter)
{
	if (!invocation->json && latency->calls && count)
		output_printf(invocation->out, "\n%-16s%10s%11s%11s%11s%11s  %-12s%8s %s\n", "SLOWEST",
			      "DURATION", "RUNNING", "INTERRUPTS", "RUNNABLE", "BLOCKED", "START", "TID",
			      "COMM");
	for (uint64_t i = 0; i < MIN(count, latency->calls) && !output_failed(invocation->out); i++) {
		const struct timed_call *call =
			sorter ? sorter_next(sorter) : &g_array_index(latency->slowest, struct timed_call, i);

		if (invocation->json)
			json_call(invocation, latency, call);
		else
			say_call(invocation, call);
	}
}

static void suggest(const struct invocation *invocation, Output *out, const Latency *latency)
{
	char id[ID_TEXT_BYTES];

	if (latency->calls)
		id_format(&g_array_index(latency->slowest, struct timed_call, 0).id, id);
	suggestion_print(out, latency->calls ? SUGGESTION(invocation, "why", id)
					     : SUGGESTION(invocation, "top", NULL));
}

static void report(struct invocation *invocation, const GPtrArray *functions, const Latency *latency,
		   Sorter *sorter)
{
	g_autoptr(Output) aside = invocation->json ? output_new(STDERR_FILENO) : NULL;
	Output *words = aside ?: invocation->out;

	say_counts(words, functions, latency);
	if (latency->calls)
		say_distribution(words, latency);
	if (latency->calls && !invocation->json)
		say_histogram(words, latency->durations);
	list_calls(invocation, latency, sorter);
	suggest(invocation, words, latency);
	output_flush(invocation->out);
	if (!output_failed(invocation->out))
		output_flush(words);
}

static void sort_call(void *sorter, const struct timed_call *call)
{
	sorter_add(sorter, call);
}

static struct error *latency_run(struct invocation *invocation)
{
	g_autoptr(GPtrArray) functions = NULL;
	struct error *err =
		stacks_check(invocation)
			?: symbols_search(invocation->symbols, invocation->arguments[0], &functions);

	if (err)
		return err;
	if (!invocation->trace->timebase.timed)
		return error_remedy(error_new("this trace has no time"),
				    "`flightpt top` counts its calls and instructions");
	if (count == UNLIMITED && !invocation->json)
		count = TEXT_ROWS;

	bool fits = count < SORT_MEMORY_BYTES / 2 / sizeof(struct timed_call);
	g_autoptr(Sorter) sorter =
		fits ? NULL : sorter_new(sizeof(struct timed_call), SORT_MEMORY_BYTES, timed_call_compare);
	struct latency_query query = { functions, fits ? MAX(count, 1) : 1, sorter ? sort_call : NULL,
				       sorter };
	g_autoptr(Workers) workers = stack_workers(invocation);
	g_autoptr(Latency) latency = latency_measure(workers, &invocation->selection, &query);

	err = sorter ? sorter_finish(sorter) : NULL;
	if (!err)
		report(invocation, functions, latency, sorter);
	return err;
}

const struct command latency_command = {
	.name = "latency",
	.arguments = "BUNDLE FUNCTION",
	.summary = "Time every call of a function, and list the slowest",
	.examples = "  flightpt latency app.fpt handle_request\n"
		    "  flightpt latency app.fpt Server::reply --pid 4242 --last 1s -n 20\n"
		    "  flightpt latency app.fpt server.c:120 --json",
	.options = options,
	.run = latency_run,
};
