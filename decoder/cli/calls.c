#include "decoder/cli/call_rows.h"
#include "decoder/cli/stack_options.h"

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
	{},
};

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
	if (!err && functions)
		err = find_functions(invocation->symbols, functions);
	if (err)
		return err;

	g_autoptr(Workers) workers = stack_workers(invocation);
	g_autoptr(CallRows) rows = call_rows_new(invocation);

	if (!calls_list(workers, &invocation->selection, &filter, call_rows_print, rows))
		g_printerr("flightpt: a stack grew too deep to hold, and was cut as if by a gap\n");
	if (!call_rows_any(rows))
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
