#include "decoder/analysis/order.h"

#include "decoder/cli/fields.h"
#include "decoder/cli/finding.h"
#include "decoder/cli/stack_options.h"
#include "decoder/cli/suggestion.h"
#include "decoder/code/names/file_line.h"

/* How much of the timeline to suggest around the two. */
#define MARGIN_NS 1000

static bool first;

static const struct command_option options[] = {
	{ "first", 0, NULL, OPTION_FLAG, &first, "Take the first time that each was reached, not the last" },
	{},
};

struct operand {
	const char *text;
	bool is_id;
	struct moment moment;
};

/* Moves `*text` past "TID@". Returns an array for a selection, or NULL. */
static GArray *take_tid(const char **text)
{
	size_t digits = strspn(*text, G_CSET_DIGITS);

	if (!digits || (*text)[digits] != '@')
		return NULL;

	uint32_t tid = MIN(g_ascii_strtoull(*text, NULL, 10), INT32_MAX);

	*text += digits + 1;
	return g_array_append_val(g_array_new(FALSE, FALSE, sizeof(uint32_t)), tid);
}

static struct error *find_landmark(struct invocation *invocation, Workers *workers, struct operand *operand)
{
	const char *place = operand->text;
	g_autoptr(GArray) tids = take_tid(&place);
	g_autoptr(GPtrArray) functions = NULL;
	struct error *err =
		stacks_check(invocation) ?: symbols_search(invocation->symbols, place, &functions);

	if (err)
		return err;

	struct selection selection = invocation->selection;
	struct landmark landmark = { .functions = functions };
	g_autofree char *file = file_line_split(place, &landmark.line);

	landmark.file = file;
	selection.tids = tids ?: selection.tids;
	if (landmark_find(workers, invocation->symbols, &selection, &landmark, first ? FORWARDS : BACKWARDS,
			  &operand->moment))
		return NULL;
	return error_remedy(
		error_new("%s was not reached in the selection", operand->text), "%s",
		file ? "that line may have no code of its own; `flightpt insns --source` shows those that ran"
		     : "where a function is inlined, give FILE:LINE instead; `flightpt top` lists those that "
		       "ran");
}

static struct error *resolve(struct invocation *invocation, Workers *workers, struct operand *operand)
{
	struct error *err = id_parse(operand->text, &operand->moment.id);

	operand->is_id = !err;
	error_free(err);
	return operand->is_id ? id_resolve(invocation->trace, &operand->moment.id, &operand->moment.at)
			      : find_landmark(invocation, workers, operand);
}

static const char *order_name(enum order order)
{
	static const char *const names[] = { [ORDER_BEFORE] = "before",
					     [ORDER_AFTER] = "after",
					     [ORDER_SAME] = "same",
					     [ORDER_UNORDERED] = "unordered" };

	return names[order];
}

/* The least time that lies between them. */
static uint64_t margin_ns(const struct invocation *invocation, const struct moment *a, const struct moment *b)
{
	uint64_t from_tsc = MIN(a->at.bounds.latest_tsc, b->at.bounds.latest_tsc),
		 to_tsc = MAX(a->at.bounds.earliest_tsc, b->at.bounds.earliest_tsc);

	return ns_between(invocation, from_tsc, MAX(from_tsc, to_tsc));
}

static void say_verdict(const struct invocation *invocation, const struct operand *a, const struct operand *b,
			enum order order)
{
	uint64_t apart_ns = margin_ns(invocation, &a->moment, &b->moment);
	bool ordered = order == ORDER_BEFORE || order == ORDER_AFTER;
	Output *out = invocation->out;

	output_name(out, a->text, 0);
	output_printf(out, ordered ? " came %s " : " and ", order_name(order));
	output_name(out, b->text, 0);
	if (!ordered)
		output_text(out, order == ORDER_SAME ? " are the same instruction.\n"
						     : " are unordered: they ran on different CPUs, and "
						       "their time bounds overlap.\n");
	else if (apart_ns)
		output_printf(out, ", by at least %s.\n", DURATION(apart_ns));
	else
		output_text(out, order_is_exact(&a->moment, &b->moment)
					 ? ": one thread or CPU ran both, so the order is exact.\n"
					 : ".\n");
}

static void say_operand(const struct invocation *invocation, const struct operand *operand)
{
	const struct id_target *at = &operand->moment.at;
	Output *out = invocation->out;
	char id[ID_TEXT_BYTES];

	id_format(&operand->moment.id, id);
	output_text(out, "  ");
	output_name(out, operand->text, 0);
	if (!operand->is_id)
		output_printf(out, ", the %s time (id %s)", first ? "first" : "last", id);
	output_text(out, "\n    ");
	say_thread(out, at->thread, at->tsc);
	if (!invocation->trace->manifest->per_thread)
		output_printf(out, " on CPU %u", operand->moment.id.lane);
	if (invocation->trace->timebase.timed) {
		output_text(out, ", between ");
		say_moment(invocation, at->bounds.earliest_tsc);
		output_text(out, " and ");
		say_moment(invocation, at->bounds.latest_tsc);
	}
	output_text(out, "\n");
}

static void json_operand(struct invocation *invocation, const char *key, const struct moment *moment)
{
	json_open(invocation->out, key, '{');
	json_id(invocation->out, &moment->id);
	json_thread(invocation, moment->at.thread, moment->at.tsc);
	json_cpu(invocation, moment->id.lane);
	json_time(invocation, "time_ns", moment->at.tsc);
	json_time(invocation, "earliest_ns", moment->at.bounds.earliest_tsc);
	json_time(invocation, "latest_ns", moment->at.bounds.latest_tsc);
	json_close(invocation->out, '}');
}

static char *suggestion(const struct invocation *invocation, const struct id_target *a,
			const struct id_target *b)
{
	uint64_t margin = timebase_ticks(&invocation->trace->timebase, MARGIN_NS),
		 from_tsc = MIN(a->tsc, b->tsc);
	g_autofree char *tid_a = tid_text(a->thread, a->tsc), *tid_b = tid_text(b->thread, b->tsc);
	g_autofree char *both = g_strjoin(",", tid_a, tid_b, NULL);
	char *command = a->thread == b->thread
				? SUGGESTION(invocation, "calls", "--tid", tid_a)
				: SUGGESTION(invocation, "timeline", "--side-by-side", "--tid", both);

	return suggestion_between(invocation, command, from_tsc - MIN(from_tsc, margin),
				  MAX(a->tsc, b->tsc) + margin);
}

static void report(struct invocation *invocation, const struct operand *a, const struct operand *b)
{
	enum order order = order_of(&a->moment, &b->moment);
	char *next = suggestion(invocation, &a->moment.at, &b->moment.at);
	Output *out = invocation->out;

	if (!invocation->json) {
		say_verdict(invocation, a, b, order);
		say_operand(invocation, a);
		say_operand(invocation, b);
		suggestion_print(out, next);
		return;
	}
	json_row_begin(out);
	json_string(out, "order", order_name(order));
	json_number(out, "apart_ns", (int64_t)margin_ns(invocation, &a->moment, &b->moment));
	json_operand(invocation, "a", &a->moment);
	json_operand(invocation, "b", &b->moment);
	json_suggestion(out, next);
	json_row_end(out);
}

static struct error *order_run(struct invocation *invocation)
{
	g_autoptr(Workers) workers = invocation_workers(invocation, NULL);
	struct operand a = { .text = invocation->arguments[0] }, b = { .text = invocation->arguments[1] };
	struct error *err = resolve(invocation, workers, &a) ?: resolve(invocation, workers, &b);

	if (!err)
		report(invocation, &a, &b);
	return err;
}

const struct command order_command = {
	.name = "order",
	.arguments = "BUNDLE A B",
	.summary = "Tell which came first; each is [TID@]FUNCTION, [TID@]FILE:LINE or an id",
	.examples = "  flightpt order app.fpt 4243@close_session 4244@send_reply\n"
		    "  flightpt order app.fpt cache.c:88 3.120.4711 --first",
	.options = options,
	.run = order_run,
};
