#include "decoder/analysis/crash.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "decoder/cli/brief_stack.h"
#include "decoder/cli/fields.h"
#include "decoder/cli/stack_options.h"
#include "decoder/cli/suggestion.h"
#include "decoder/threads/item.h"

#define MAX_BRANCHES 100000
#define STACK_LINES 20
#define SIBLING_LINES 4
#define MAX_SIBLINGS_SAID 8
#define SEPARATOR "\n----\n\n"

static uint64_t branch_count = 10;

static const struct command_option options[] = {
	{ "branches", 'n', "N", OPTION_NUMBER, &branch_count, "Show the last N branches (default: 10)" },
	LOOK_BACK_OPTION,
	{},
};

static const char *const cause_names[CRASH_CAUSES] = {
	[CRASH_OTHER] = "other",
	[CRASH_BAD_RETURN] = "bad return",
	[CRASH_STACK_PROTECTOR] = "stack protector",
	[CRASH_NULL_CALL] = "null call",
	[CRASH_WILD_CALL] = "wild call",
	[CRASH_STACK_OVERFLOW] = "stack overflow",
	[CRASH_FAULT] = "fault",
};

/* Free it with g_free(). */
static char *signal_name(int number)
{
	return sigabbrev_np(number) ? g_strconcat("SIG", sigabbrev_np(number), NULL)
				    : g_strdup_printf("signal %d", number);
}

static bool has_address(const struct signal_record *signal)
{
	return signal->code > 0 && signal->code < SI_KERNEL;
}

static struct spot crash_spot(const Crash *crash, uint64_t ip)
{
	return (struct spot){ crash->thread, crash->stack.tsc, ip };
}

static void say_signal(const struct invocation *invocation, const struct record *record)
{
	const struct signal_record *signal = &record->signal;
	g_autofree char *name = signal_name(signal->number);
	Output *out = invocation->out;

	output_printf(out, "%s killed ", name);
	say_thread(out, crash_thread(invocation->trace, record), record->tsc);
	output_text(out, " at ");
	say_moment(invocation, record->tsc);
	if (has_address(signal))
		output_printf(out, ", on address 0x%" PRIx64, signal->address);
	output_text(out, ".\n");
}

static void say_heading(const struct invocation *invocation, const Crash *crash)
{
	Output *out = invocation->out;

	say_signal(invocation, crash->signal);
	if (crash->handled)
		output_printf(out,
			      "The program's handler raised it again; what follows is from %s earlier, "
			      "before that handler.\n",
			      DURATION(ns_between(invocation, crash->stack.tsc, crash->signal->tsc)));
}

static void say_bad_return(const struct invocation *invocation, const Crash *crash)
{
	const struct bad_return *bad = &crash->bad_return;
	Output *out = invocation->out;

	if (crash->cause == CRASH_BAD_RETURN)
		output_text(out, "Smashed return address: ");
	else
		output_printf(out, "%s earlier, a return went astray: ",
			      DURATION(ns_between(invocation, bad->stack.tsc, crash->stack.tsc)));
	output_name(out, frame_name(snapshot_top(&bad->stack)), 0);
	output_text(out, bad->arrived ? " returned to "
				      : " faulted as it returned, on a bad address or stack pointer");
	if (bad->arrived)
		say_spot(invocation, crash_spot(crash, bad->actual_ip));
	if (bad->expected_ip) {
		output_text(out, ".\nIt should have gone back to ");
		say_spot(invocation, crash_spot(crash, bad->expected_ip - 1));
	}
	output_text(out, ".\n");
}

static const char *fault_words(const struct signal_record *signal)
{
	if (signal->number == SIGILL || signal->number == SIGFPE)
		return signal->number == SIGILL ? "Illegal instruction, in " : "Arithmetic fault, in ";
	return has_address(signal) && signal->address < NULL_PAGE_BYTES ? "Access through a null pointer, in "
									: "Bad memory access, in ";
}

static void say_cause(const struct invocation *invocation, const Crash *crash)
{
	static const char *const words[CRASH_CAUSES][2] = {
		[CRASH_OTHER] = { "It gave up in ", "" },
		[CRASH_STACK_PROTECTOR] = { "Stack protector: ", " found its frame overwritten" },
		[CRASH_NULL_CALL] = { "Call through a null pointer, in ", "" },
		[CRASH_WILD_CALL] = { "Call through a pointer to no code, in ", "" },
		[CRASH_STACK_OVERFLOW] = { "Stack overflow, in ", "" },
		[CRASH_FAULT] = { NULL, "" },
	};
	Output *out = invocation->out;

	if (crash->cause != CRASH_BAD_RETURN && (crash->cause != CRASH_OTHER || crash->gave_up_in)) {
		output_text(out, crash->cause == CRASH_FAULT ? fault_words(&crash->signal->signal)
							     : words[crash->cause][0]);
		say_spot(invocation, crash_spot(crash, crash->culprit_ip));
		output_text(out, words[crash->cause][1]);
		if (crash->cause == CRASH_STACK_OVERFLOW)
			output_printf(out, ", %u frames deep", crash->stack.frames->len);
		output_text(out, ".\n");
	}
	if (snapshot_top(&crash->bad_return.stack))
		say_bad_return(invocation, crash);
}

static const struct taken_branch *branch_at(const Crash *crash, size_t index)
{
	return &g_array_index(crash->branches.taken, struct taken_branch, index);
}

static void say_branches(const struct invocation *invocation, const Crash *crash)
{
	Output *out = invocation->out;
	size_t count = MIN(crash->branches.taken->len, branch_count), width = 0;
	g_autoptr(GPtrArray) origins = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < count; i++) {
		g_ptr_array_add(origins,
				spot_describe(invocation, crash_spot(crash, branch_at(crash, i)->from_ip)));
		width = CLAMP(strlen(origins->pdata[i]), width, 48);
	}
	if (count)
		output_printf(out, "\nLast branches%s, oldest first:\n",
			      crash->gave_up_in ? " before it gave up" : "");
	for (size_t i = 0; i < count; i++) {
		const struct taken_branch *branch = branch_at(crash, i);

		output_printf(out, "    %-10s ", branch_name(branch->kind));
		output_name(out, origins->pdata[i], width);
		output_text(out, branch->kind == NODE_FAR_CALL ? " -> the kernel" : " -> ");
		if (branch->kind != NODE_FAR_CALL)
			say_spot(invocation, crash_spot(crash, branch->to_ip));
		if (branch->times > 1)
			output_printf(out, " (%u times)", branch->times);
		output_text(out, "\n");
	}
}

static void say_siblings(const struct invocation *invocation, const Crash *crash)
{
	Output *out = invocation->out;

	for (size_t i = 0; i < MIN(crash->siblings->len, MAX_SIBLINGS_SAID); i++) {
		const struct snapshot *sibling = &g_array_index(crash->siblings, struct snapshot, i);

		output_text(out, "\nIts sibling ");
		say_thread(out, sibling->thread, sibling->tsc);
		if (sibling->on_cpu)
			output_printf(out, " was on CPU %u, in\n", sibling->lane);
		else
			output_printf(out, " had been off the CPU for %s, in\n",
				      DURATION(ns_between(invocation, sibling->tsc, crash->signal->tsc)));
		say_stack(invocation, sibling, 4, SIBLING_LINES);
	}
	if (crash->siblings->len > MAX_SIBLINGS_SAID)
		output_printf(out, "\n--json shows %u more siblings.\n",
			      crash->siblings->len - MAX_SIBLINGS_SAID);
	if (crash->silent_siblings)
		output_printf(out, "\nSiblings that did not run in the trace that was read: %zu.\n",
			      crash->silent_siblings);
}

/* What overwrote a frame ran during that call. Otherwise the last instructions tell most. */
static char *suggestion(const struct invocation *invocation, const Crash *crash)
{
	g_autofree char *tid = tid_text(crash->thread, crash->stack.tsc);
	size_t count = crash->branches.taken->len;
	char id[ID_TEXT_BYTES];

	if (crash->cause == CRASH_BAD_RETURN || crash->cause == CRASH_STACK_PROTECTOR)
		return suggestion_between(
			invocation, SUGGESTION(invocation, "calls", "--tid", tid), crash->culprit->call_tsc,
			crash->gave_up_in ? crash->gave_up_in->call_tsc : crash->bad_return.stack.tsc);
	if (!count)
		return SUGGESTION(invocation, "info", "--coverage");
	id_format(&crash->branches.last_id, id);
	return SUGGESTION(invocation, "insns", "--tid", tid, "--id", id, "--tail", "40", "--source");
}

static void say_crash(const struct invocation *invocation, const Crash *crash)
{
	bool went_astray = crash->cause == CRASH_BAD_RETURN && crash->bad_return.arrived;

	say_heading(invocation, crash);
	say_cause(invocation, crash);
	output_printf(invocation->out, "\nStack%s, from the recorded calls:\n",
		      went_astray ? " before that return" : "");
	say_stack(invocation, went_astray ? &crash->bad_return.stack : &crash->stack, 4, STACK_LINES);
	say_branches(invocation, crash);
	say_siblings(invocation, crash);
	suggestion_print(invocation->out, suggestion(invocation, crash));
}

static void json_bad_return(struct invocation *invocation, const Crash *crash)
{
	const struct bad_return *bad = &crash->bad_return;
	Output *out = invocation->out;

	if (!snapshot_top(&bad->stack)) {
		json_string(out, "bad_return", NULL);
		return;
	}
	json_open(out, "bad_return", '{');
	json_string(out, "function", frame_name(snapshot_top(&bad->stack)));
	json_time(invocation, "time_ns", bad->stack.tsc);
	json_spot(invocation, "expected", crash_spot(crash, bad->expected_ip));
	if (bad->arrived)
		json_spot(invocation, "actual", crash_spot(crash, bad->actual_ip));
	else
		json_string(out, "actual", NULL);
	json_stack(invocation, "stack", &bad->stack);
	json_close(out, '}');
}

static void json_branches(struct invocation *invocation, const Crash *crash)
{
	Output *out = invocation->out;

	json_open(out, "branches", '[');
	for (size_t i = 0; i < MIN(crash->branches.taken->len, branch_count); i++) {
		const struct taken_branch *branch = branch_at(crash, i);

		json_open(out, NULL, '{');
		json_id(out, &branch->id);
		json_time(invocation, "time_ns", branch->tsc);
		json_string(out, "kind", branch_name(branch->kind));
		json_number(out, "times", branch->times);
		json_spot(invocation, "from", crash_spot(crash, branch->from_ip));
		if (branch->kind != NODE_FAR_CALL)
			json_spot(invocation, "to", crash_spot(crash, branch->to_ip));
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void json_siblings(struct invocation *invocation, const Crash *crash)
{
	Output *out = invocation->out;

	json_open(out, "siblings", '[');
	for (size_t i = 0; i < crash->siblings->len; i++) {
		const struct snapshot *sibling = &g_array_index(crash->siblings, struct snapshot, i);

		json_open(out, NULL, '{');
		json_thread(invocation, sibling->thread, sibling->tsc);
		json_bool(out, "on_cpu", sibling->on_cpu);
		json_cpu(invocation, sibling->lane);
		json_time(invocation, "time_ns", sibling->tsc);
		json_stack(invocation, "stack", sibling);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_number(out, "silent_siblings", (int64_t)crash->silent_siblings);
}

static void json_crash(struct invocation *invocation, const Crash *crash)
{
	const struct signal_record *signal = &crash->signal->signal;
	g_autofree char *name = signal_name(signal->number);
	Output *out = invocation->out;

	json_row_begin(out);
	json_string(out, "signal", name);
	json_number(out, "number", signal->number);
	json_number(out, "code", signal->code);
	if (has_address(signal))
		json_address(out, "address", signal->address);
	json_thread(invocation, crash->thread, crash->signal->tsc);
	json_time(invocation, "time_ns", crash->signal->tsc);
	json_bool(out, "handled", crash->handled);
	json_string(out, "cause", cause_names[crash->cause]);
	json_string(out, "function",
		    crash->culprit ? frame_name(crash->culprit)
				   : spot_function(invocation, crash_spot(crash, crash->culprit_ip)));
	if (crash->culprit_ip)
		json_spot(invocation, "at", crash_spot(crash, crash->culprit_ip));
	json_stack(invocation, "stack", &crash->stack);
	json_bad_return(invocation, crash);
	json_branches(invocation, crash);
	json_siblings(invocation, crash);
	json_suggestion(out, suggestion(invocation, crash));
	json_row_end(out);
}

static void say_none(const struct invocation *invocation)
{
	const char *words = "No fatal signal was recorded in the selection.\n";

	if (invocation->json) {
		fputs(words, stderr);
		return;
	}
	output_text(invocation->out, words);
	suggestion_print(invocation->out, SUGGESTION(invocation, "stack", NULL));
}

static bool is_kill(const struct record *record)
{
	int number = record->signal.number;

	return number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGHUP;
}

/* Processes are killed all the time. Beside a real crash, each gets one line, and leaves `signals`. */
static void say_kills(const struct invocation *invocation, GPtrArray *signals)
{
	size_t kept = 0, kills = 0;

	for (size_t i = 0; i < signals->len; i++)
		kills += is_kill(signals->pdata[i]);
	if (kills == 0 || kills == signals->len)
		return;
	for (size_t i = 0; i < signals->len; i++) {
		if (is_kill(signals->pdata[i]))
			say_signal(invocation, signals->pdata[i]);
		else
			signals->pdata[kept++] = signals->pdata[i];
	}
	g_ptr_array_set_size(signals, (int)kept);
	output_text(invocation->out, "--pid shows where a killed process was.\n" SEPARATOR);
}

static struct error *crash_run(struct invocation *invocation)
{
	uint64_t look_back = 0;
	struct error *err = look_back_parse(invocation, &look_back);

	if (err)
		return err;
	if (branch_count > MAX_BRANCHES)
		return usage_error(error_remedy(error_new("--branches takes at most %d", MAX_BRANCHES),
						"`flightpt insns` lists any number"));

	g_autoptr(GPtrArray) signals = crash_signals(invocation->trace, &invocation->selection);
	g_autoptr(Workers) workers = stack_workers(invocation);

	if (!signals->len)
		say_none(invocation);
	else if (!invocation->json)
		say_kills(invocation, signals);
	for (size_t i = 0; i < signals->len && !output_failed(invocation->out); i++) {
		g_autoptr(Crash) crash = crash_examine(workers, signals->pdata[i], look_back, branch_count);

		if (invocation->json) {
			json_crash(invocation, crash);
		} else {
			output_text(invocation->out, i ? SEPARATOR : "");
			say_crash(invocation, crash);
		}
		output_flush(invocation->out);
	}
	return NULL;
}

const struct command crash_command = {
	.name = "crash",
	.arguments = "BUNDLE",
	.summary = "Explain each fatal signal: the stack, the last branches and the other threads",
	.examples = "  flightpt crash app.fpt\n"
		    "  flightpt crash app.fpt --pid 4242 --branches 50",
	.options = options,
	.run = crash_run,
};
