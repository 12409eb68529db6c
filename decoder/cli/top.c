#include "bundle/search.h"
#include "decoder/analysis/activity.h"
#include "decoder/analysis/profile.h"
#include "decoder/cli/fields.h"
#include "decoder/cli/stack_options.h"
#include "decoder/cli/suggestion.h"

#define TEXT_ROWS 25

enum grouping {
	BY_FUNCTION,
	BY_THREAD,
	BY_PROCESS
};
enum order {
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_CALLS,
	ORDER_INSNS
};

static const char *const groupings[] = { "function", "thread", "process", NULL };
static const char *const orders[] = { "self", "total", "calls", "instructions", NULL };

static struct {
	const char *by, *sort;
	uint64_t limit;
} chosen = { "function", "self", UINT64_MAX };

static const struct command_option options[] = {
	{ "by", 0, "WHAT", OPTION_TEXT, &chosen.by, "A row per function (the default), thread or process" },
	{ "sort", 0, "KEY", OPTION_TEXT, &chosen.sort,
	  "By self (the default) or total time, calls or instructions" },
	{ "count", 'n', "N", OPTION_NUMBER, &chosen.limit,
	  "Only the first N rows, or all for 0 (default: 25 in text, all in JSON)" },
	LOOK_BACK_OPTION,
	{},
};

struct row {
	const struct function *function;
	enum frame_kind kind;
	const struct thread *thread; /* of a row that is not a function's; for a process, its first */
	uint64_t tsc; /* when that thread last ran */
	uint64_t calls, insns, self_ns, total_ns, idle_ns;
};

static void add_functions(struct invocation *invocation, uint64_t look_back, GArray *rows)
{
	const struct timebase *timebase = &invocation->trace->timebase;
	g_autoptr(Workers) workers = stack_workers(invocation);
	g_autoptr(GArray) entries = profile_measure(workers, &invocation->selection, look_back);

	for (size_t i = 0; i < entries->len; i++) {
		const struct profile_entry *entry = &g_array_index(entries, struct profile_entry, i);
		struct row row = { .function = entry->function,
				   .kind = entry->kind,
				   .calls = entry->calls,
				   .insns = entry->insns,
				   .self_ns = timebase_duration_ns(timebase, entry->self_ticks),
				   .total_ns = timebase_duration_ns(timebase, entry->total_ticks),
				   .idle_ns = timebase_duration_ns(timebase, entry->idle_ticks) };

		g_array_append_val(rows, row);
	}
}

static bool share_process(const struct thread *a, const struct thread *b)
{
	return a->process == b->process || (a->idle && b->idle);
}

static void add_threads(struct invocation *invocation, enum grouping grouping, GArray *rows)
{
	g_autoptr(Workers) workers = invocation_workers(invocation, NULL);
	g_autoptr(GArray) activities = activity_measure(workers, &invocation->selection);

	for (size_t i = 0; i < activities->len; i++) {
		const struct activity *activity = &g_array_index(activities, struct activity, i);
		size_t place = rows->len;

		while (grouping == BY_PROCESS && place &&
		       g_array_index(rows, struct row, place - 1).thread->process->pid ==
			       activity->thread->process->pid)
			place--;
		while (place < rows->len &&
		       !share_process(g_array_index(rows, struct row, place).thread, activity->thread))
			place++;
		if (place == rows->len)
			g_array_append_vals(
				rows, &(struct row){ .thread = activity->thread, .tsc = activity->last_tsc },
				1);

		struct row *row = &g_array_index(rows, struct row, place);

		row->calls += activity->calls;
		row->insns += activity->instructions;
		row->total_ns = row->self_ns += activity->on_cpu_ns;
		row->idle_ns = activity->thread->idle ? row->self_ns : 0;
	}
}

/* A CPU with nothing to do is not what anyone is looking for. */
static uint64_t sort_key(const struct row *row, enum order order)
{
	const uint64_t keys[] = { [ORDER_SELF] = row->self_ns - row->idle_ns,
				  [ORDER_TOTAL] = row->total_ns,
				  [ORDER_CALLS] = row->calls,
				  [ORDER_INSNS] = row->insns };

	return keys[order];
}

static int compare_rows(const void *first, const void *second, void *order)
{
	const struct row *a = first, *b = second;
	int sign = COMPARE(sort_key(b, *(unsigned int *)order), sort_key(a, *(unsigned int *)order))
			   ?: COMPARE(b->insns, a->insns);

	if (sign || a->thread)
		return sign ?: thread_compare(a->thread, b->thread);
	return a->function && b->function ? function_compare(a->function, b->function)
					  : COMPARE(a->kind, b->kind);
}

static void print_json(struct invocation *invocation, const struct row *row, enum grouping grouping)
{
	Output *out = invocation->out;
	const struct {
		const char *key;
		uint64_t ns;
	} times[] = { { "self_ns", row->self_ns },
		      { "total_ns", row->total_ns },
		      { "idle_ns", row->idle_ns } };

	json_row_begin(out);
	json_string(out, "function", frame_kind_name(row->kind, row->function));
	if (grouping == BY_FUNCTION) {
		json_string(out, "file", row->function ? function_file(row->function) : NULL);
	} else if (grouping == BY_THREAD) {
		json_thread(invocation, row->thread, row->tsc);
	} else {
		json_number(out, "pid", row->thread->process->pid);
		json_string(out, "comm", thread_identity(row->thread, row->tsc)->comm);
	}
	json_number(out, "calls", (int64_t)row->calls);
	json_number(out, "instructions", (int64_t)row->insns);
	for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
		if (invocation->trace->timebase.timed)
			json_number(out, times[i].key, (int64_t)times[i].ns);
		else
			json_string(out, times[i].key, NULL);
	}
	json_row_end(out);
}

static void print_text(const struct invocation *invocation, const struct row *row, enum grouping grouping,
		       uint64_t busy_ns)
{
	Output *out = invocation->out;
	char self[DURATION_TEXT_BYTES], total[DURATION_TEXT_BYTES];

	if (invocation->trace->timebase.timed)
		output_printf(out, "%5.1f%%%10s%10s",
			      100.0 * (double)(row->self_ns - row->idle_ns) / (double)MAX(busy_ns, 1),
			      duration_format(row->self_ns, self), duration_format(row->total_ns, total));
	else
		output_printf(out, "%6s%10s%10s", "-", "-", "-");
	output_number(out, row->calls, 13);
	output_number(out, row->insns, 15);
	output_spaces(out, 2);
	if (row->thread) {
		const struct identity *identity = thread_identity(row->thread, row->tsc);

		output_printf(out, "%d ", grouping == BY_THREAD ? identity->tid : row->thread->process->pid);
		output_name(out, row->thread->idle && grouping == BY_PROCESS ? "idle" : identity->comm, 0);
	} else {
		output_name(out, frame_kind_name(row->kind, row->function), 0);
		output_text(out, row->function ? "  " : "");
		output_name(out, row->function ? function_file(row->function) : "", 0);
	}
	output_text(out, "\n");
}

static void suggest_next(struct invocation *invocation, const GArray *rows, enum grouping grouping)
{
	for (size_t i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);

		if (row->function && row->calls) {
			const char *name = row->function->symbol ?: function_name(row->function);

			if (invocation->trace->timebase.timed)
				suggestion_print(invocation->out, SUGGESTION(invocation, "latency", name));
			else
				suggestion_print(invocation->out,
						 SUGGESTION(invocation, "calls", "--function", name));
			return;
		}
		if (row->thread && !row->thread->idle) {
			g_autofree char *id = g_strdup_printf(
				"%d", grouping == BY_THREAD ? thread_identity(row->thread, row->tsc)->tid
							    : row->thread->process->pid);

			const Manifest *manifest = invocation->trace->manifest;
			const char *command =
				manifest->traces_user || manifest->traces_kernel ? "top" : "timeline";

			suggestion_print(invocation->out,
					 SUGGESTION(invocation, command,
						    grouping == BY_THREAD ? "--tid" : "--pid", id));
			return;
		}
	}
}

static void print_table(struct invocation *invocation, const GArray *rows, size_t count,
			enum grouping grouping)
{
	static const char *const titles[] = { "FUNCTION", "THREAD", "PROCESS" };
	char busy[DURATION_TEXT_BYTES], idle[DURATION_TEXT_BYTES];
	Output *out = invocation->out;
	struct row sum = {};

	for (size_t i = 0; i < rows->len; i++) {
		sum.insns += g_array_index(rows, struct row, i).insns;
		sum.self_ns += g_array_index(rows, struct row, i).self_ns;
		sum.idle_ns += g_array_index(rows, struct row, i).idle_ns;
	}
	output_printf(out, "%6s%10s%10s%13s%15s  %s\n", "BUSY", "SELF", "TOTAL", "CALLS", "INSTRUCTIONS",
		      titles[grouping]);
	for (size_t i = 0; i < count; i++)
		print_text(invocation, &g_array_index(rows, struct row, i), grouping,
			   sum.self_ns - sum.idle_ns);
	output_printf(out, "\n%zu of %u rows; in all %" G_GUINT64_FORMAT " instructions", count, rows->len,
		      sum.insns);
	if (invocation->trace->timebase.timed)
		output_printf(out, ", %s busy", duration_format(sum.self_ns - sum.idle_ns, busy));
	if (sum.idle_ns)
		output_printf(out, ", %s idle", duration_format(sum.idle_ns, idle));
	output_text(out, ".\n");
	suggest_next(invocation, rows, grouping);
}

static struct error *choose(const char *option, const char *word, const char *const *words, unsigned int *out)
{
	for (*out = 0; words[*out]; ++*out)
		if (g_str_equal(word, words[*out]))
			return NULL;

	g_autofree char *all = g_strjoinv(", ", (char **)words);

	return usage_error(error_new("%s takes one of %s, and not \"%s\"", option, all, word));
}

static struct error *top_run(struct invocation *invocation)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));
	unsigned int grouping, order;
	uint64_t look_back;
	struct error *err = choose("--by", chosen.by, groupings, &grouping) ?: choose("--sort", chosen.sort, orders, &order) ?: look_back_parse(invocation, &look_back);

	if (!err && grouping == BY_FUNCTION)
		err = stacks_check(invocation);
	if (err)
		return err;
	if (grouping == BY_FUNCTION)
		add_functions(invocation, look_back, rows);
	else
		add_threads(invocation, grouping, rows);
	g_array_sort_with_data(rows, compare_rows, &order);

	size_t count = MIN(rows->len, chosen.limit == UINT64_MAX && !invocation->json ? TEXT_ROWS : chosen.limit ?: UINT64_MAX);

	if (!invocation->json)
		print_table(invocation, rows, count, grouping);
	for (size_t i = 0; invocation->json && i < count; i++)
		print_json(invocation, &g_array_index(rows, struct row, i), grouping);
	return NULL;
}

const struct command top_command = {
	.name = "top",
	.arguments = "BUNDLE",
	.summary = "Show where the time went, exactly",
	.examples = "  flightpt top app.fpt --comm app\n"
		    "  flightpt top app.fpt --by process\n"
		    "  flightpt top app.fpt --sort total --last 10ms --json",
	.options = options,
	.run = top_run,
};
