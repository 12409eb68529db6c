#include "decoder/analysis/why.h"

#include <inttypes.h>

#include "decoder/cli/fields.h"
#include "decoder/cli/finding.h"
#include "decoder/cli/stack_options.h"
#include "decoder/cli/suggestion.h"
#include "decoder/cli/why_waits.h"

#define MAX_SUSPECT_LINES 24

static const struct command_option options[] = { LOOK_BACK_OPTION, {} };

static void say_verdict(Output *out, const Why *why)
{
	static const char *const causes[TIME_PARTS] = {
		[PART_RUNNING] = "running",
		[PART_INTERRUPTS] = "in interrupts and faults",
		[PART_RUNNABLE] = "waiting for a CPU",
		[PART_BLOCKED] = "blocked",
	};
	uint64_t typical_ns = time_parts_sum(&why->typical);

	if (!why->usual_calls) {
		output_printf(
			out, "There is no other complete call to compare with. Most of the time it was %s.\n",
			causes[why->cause]);
		return;
	}
	output_printf(out, "A typical call takes %s (of %" PRIu64 " other%s%s). ", DURATION(typical_ns),
		      why->other_calls, why->other_calls == 1 ? "" : "s",
		      why->same_process ? " in this process" : "");
	if (why->call.duration_ns <= typical_ns + typical_ns / 4)
		output_text(out, "This one is not much slower.\n");
	else
		output_printf(out, "Most of the extra time it was %s.\n", causes[why->cause]);
}

static void say_heading(const struct invocation *invocation, const Why *why)
{
	Output *out = invocation->out;

	output_name(out, why->name, 0);
	output_printf(out, " took %s%s in ", why->end > END_UNWIND ? "at least " : "",
		      DURATION(why->call.duration_ns));
	say_thread(out, why->call.thread, why->call.start_tsc);
	output_text(out, ", from ");
	say_moment(invocation, why->call.start_tsc);
	output_printf(out, "%s.\n",
		      why->end == END_GAP     ? " up to a gap"
		      : why->end > END_UNWIND ? " and was not seen to end"
					      : "");
	say_verdict(out, why);
}

static void say_pair(Output *out, const Why *why, uint64_t ns, uint64_t typical_ns)
{
	output_printf(out, "%11s%11s  ", ns ? DURATION(ns) : "-",
		      why->usual_calls && typical_ns ? DURATION(typical_ns) : "-");
}

static void say_parts_compared(Output *out, const Why *why)
{
	output_printf(out, "\n%11s%11s\n", "THIS CALL", "TYPICAL");
	for (enum time_part part = 0; part < TIME_PARTS; part++) {
		if (part != PART_RUNNING && !why->call.parts.ns[part] && !why->typical.ns[part])
			continue;
		say_pair(out, why, why->call.parts.ns[part], why->typical.ns[part]);
		output_printf(out, "%s\n", time_part_name(part));
	}
	output_number(out, why->insns, 11);
	if (why->usual_calls)
		output_number(out, why->typical_insns, 11);
	output_printf(out, "%s  instructions\n\n", why->usual_calls ? "" : "          -");
}

/* Kernel code that only hands the time on says nothing, but for the name of a system call. */
static bool is_worth_a_line(const struct suspect *suspect)
{
	const struct callee *callee = suspect->callee;

	return !suspect->passes_on || !callee->kernel || !callee->function ||
	       strstr(callee->name, "__x64_sys_");
}

static void say_suspects(Output *out, const Why *why)
{
	size_t indents[MAX_SUSPECT_DEPTH + 2] = {}, lines = 0;

	for (size_t i = 0; i < why->suspects->len && lines < MAX_SUSPECT_LINES; i++) {
		const struct suspect *suspect = &g_array_index(why->suspects, struct suspect, i);

		indents[suspect->depth + 1] = indents[suspect->depth] + is_worth_a_line(suspect);
		if (!is_worth_a_line(suspect))
			continue;
		say_pair(out, why, suspect->ns, suspect->typical_ns);
		output_spaces(out, 2 * indents[suspect->depth]);
		output_name(out, suspect->callee->name ?: why->name, 0);
		if (suspect->calls > 1 && suspect->typical_calls > 0 &&
		    suspect->typical_calls != (double)suspect->calls)
			output_printf(out, " (%" PRIu64 " calls; typically %.*f)", suspect->calls,
				      suspect->typical_calls < 10, suspect->typical_calls);
		else if (suspect->calls > 1)
			output_printf(out, " (%" PRIu64 " calls)", suspect->calls);
		output_text(out, ++lines == MAX_SUSPECT_LINES && i + 1 < why->suspects->len
					 ? " ... (--json has the rest)\n"
					 : "\n");
	}
}

static struct spot detour_spot(const Why *why, const struct detour *detour, uint64_t ip)
{
	return (struct spot){ why->call.thread, detour->tsc, ip };
}

/* Neighbouring instructions often share a line, which is worth naming once. */
static void say_turn(const struct invocation *invocation, const char *label, struct spot spot,
		     const char *branch)
{
	g_autofree char *text = spot_describe(invocation, spot);

	if (branch && strcmp(text, branch) == 0)
		return;
	output_printf(invocation->out, "    %-12s", label);
	output_name(invocation->out, text, 0);
	output_text(invocation->out, "\n");
}

static uint64_t detour_ns(const struct invocation *invocation, const struct detour *detour)
{
	return ns_between(invocation, detour->tsc, detour->back_tsc);
}

static void say_detour(const struct invocation *invocation, const Why *why, const struct detour *detour,
		       const char *words)
{
	g_autofree char *branch = spot_describe(invocation, detour_spot(why, detour, detour->branch_ip));
	struct spot target = detour_spot(why, detour, detour->target_ip);
	Output *out = invocation->out;

	output_printf(out, "%s after %s", words,
		      DURATION(ns_between(invocation, why->call.start_tsc, detour->tsc)));
	if (detour_ns(invocation, detour) < why->least_ns) {
		output_printf(out, ", but only for %s, in ", DURATION(detour_ns(invocation, detour)));
		output_name(out, branch, 0);
		output_text(out, ".\n");
		return;
	}
	output_printf(out, ", for %s:\n", DURATION(detour_ns(invocation, detour)));
	say_turn(invocation, "from", detour_spot(why, detour, detour->branch_ip), NULL);
	say_turn(invocation, "to", target, branch);
	if (detour->callee &&
	    g_strcmp0(function_name(detour->callee), spot_function(invocation, target)) != 0) {
		output_printf(out, "    %-12s", "calling");
		output_name(out, function_name(detour->callee), 0);
		output_text(out, "\n");
	}
	if (detour->usual_ip)
		say_turn(invocation, "usually to", detour_spot(why, detour, detour->usual_ip), branch);
}

static void say_path(const struct invocation *invocation, const Why *why)
{
	const struct detour *first = &why->study.first_detour, *longest = &why->study.longest_detour;

	if (!why->usual_calls)
		return;
	output_text(invocation->out, "\n");
	if (!first->found) {
		output_text(invocation->out, "It took no branch that the usual calls do not take.\n");
		return;
	}
	say_detour(invocation, why, first, "It first left the usual path");
	if (!id_equal(&longest->id, &first->id) && detour_ns(invocation, longest) >= why->least_ns)
		say_detour(invocation, why, longest, "Its longest detour came");
}

/* To the calls of the first thread along the chain that did more than wait. */
static char *suggestion(const struct invocation *invocation, const Why *why)
{
	const struct account *account = &why->study.account;

	for (size_t i = 0; i < why->blames->len; i++) {
		const struct blame *blame = &g_array_index(why->blames, struct blame, i);

		if (blame->depth != i || account->parts.ns[blame->part] < time_parts_sum(&account->parts) / 2)
			break;
		account = blame->meanwhile.thread ? &blame->meanwhile : account;
	}

	g_autofree char *tid = tid_text(account->thread, account->from_tsc);
	uint64_t least_ns = ns_between(invocation, account->from_tsc, account->to_tsc) / 100;
	g_autofree char *least = g_strdup_printf(
		"%" PRIu64 "%s", least_ns < 1000 ? least_ns : least_ns / 1000, least_ns < 1000 ? "ns" : "us");

	return suggestion_between(invocation,
				  SUGGESTION(invocation, "calls", "--tid", tid, "--min-duration", least),
				  account->from_tsc, account->to_tsc);
}

static void say_why(const struct invocation *invocation, const Why *why)
{
	say_heading(invocation, why);
	say_parts_compared(invocation->out, why);
	say_suspects(invocation->out, why);
	say_path(invocation, why);
	for (size_t i = 0; i < why->blames->len; i++)
		say_wait(invocation, &g_array_index(why->blames, struct blame, i));
	suggestion_print(invocation->out, suggestion(invocation, why));
}

static void json_typical(Output *out, const Why *why)
{
	if (!why->usual_calls) {
		json_string(out, "typical", NULL);
		return;
	}
	json_open(out, "typical", '{');
	json_number(out, "calls", (int64_t)why->other_calls);
	json_parts(out, &why->typical);
	json_number(out, "instructions", (int64_t)why->typical_insns);
	json_close(out, '}');
}

static void json_suspects(Output *out, const Why *why)
{
	json_open(out, "callees", '[');
	for (size_t i = 1; i < why->suspects->len; i++) {
		const struct suspect *suspect = &g_array_index(why->suspects, struct suspect, i);

		json_open(out, NULL, '{');
		json_string(out, "function", suspect->callee->name);
		json_number(out, "depth", suspect->depth);
		json_number(out, "calls", (int64_t)suspect->calls);
		json_number(out, "total_ns", (int64_t)suspect->ns);
		json_number(out, "typical_ns", (int64_t)suspect->typical_ns);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void json_detour(struct invocation *invocation, const char *key, const Why *why,
			const struct detour *detour)
{
	Output *out = invocation->out;

	if (!detour->found) {
		json_string(out, key, NULL);
		return;
	}
	json_open(out, key, '{');
	json_id(out, &detour->id);
	json_time(invocation, "time_ns", detour->tsc);
	json_number(out, "duration_ns", (int64_t)detour_ns(invocation, detour));
	json_spot(invocation, "branch", detour_spot(why, detour, detour->branch_ip));
	json_spot(invocation, "target", detour_spot(why, detour, detour->target_ip));
	json_string(out, "callee", detour->callee ? function_name(detour->callee) : NULL);
	if (detour->usual_ip)
		json_spot(invocation, "usual", detour_spot(why, detour, detour->usual_ip));
	json_close(out, '}');
}

static void json_why(struct invocation *invocation, const Why *why)
{
	Output *out = invocation->out;

	json_row_begin(out);
	json_id(out, &why->call.id);
	json_thread(invocation, why->call.thread, why->call.start_tsc);
	json_string(out, "function", why->name);
	json_time(invocation, "start_ns", why->call.start_tsc);
	json_parts(out, &why->call.parts);
	json_number(out, "instructions", (int64_t)why->insns);
	json_string(out, "end", frame_end_name(why->end));
	json_string(out, "cause", time_part_name(why->cause));
	json_typical(out, why);
	json_suspects(out, why);
	json_detour(invocation, "first_detour", why, &why->study.first_detour);
	json_detour(invocation, "longest_detour", why, &why->study.longest_detour);
	json_open(out, "waits", '[');
	for (size_t i = 0; i < why->blames->len; i++)
		json_wait(invocation, &g_array_index(why->blames, struct blame, i));
	json_close(out, ']');
	json_suggestion(out, suggestion(invocation, why));
	json_row_end(out);
}

static struct error *why_run(struct invocation *invocation)
{
	uint64_t look_back = 0;
	struct id id;
	struct error *err = usage_error(id_parse(invocation->arguments[0], &id))
				    ?: look_back_parse(invocation, &look_back) ?: stacks_check(invocation);

	if (err)
		return err;
	if (!invocation->trace->timebase.timed)
		return error_new("this trace has no time");

	g_autoptr(Workers) workers = stack_workers(invocation);
	g_autoptr(Why) why = NULL;

	err = why_explain(workers, &invocation->selection, &id, look_back, &why);
	if (err)
		return err;

	if (invocation->json)
		json_why(invocation, why);
	else
		say_why(invocation, why);
	return NULL;
}

const struct command why_command = {
	.name = "why",
	.arguments = "BUNDLE CALL-ID",
	.summary = "Explain one slow call: its callees, its path, and who kept it waiting",
	.examples = "  flightpt why app.fpt 3.120.4711\n"
		    "  flightpt why app.fpt 3.120.4711 --tid 4243  # against that thread's calls",
	.options = options,
	.run = why_run,
};
