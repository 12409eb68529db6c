#include "decoder/cli/why_waits.h"

#include <inttypes.h>

#include "decoder/cli/brief_stack.h"
#include "decoder/cli/fields.h"

#define STACK_LINES 8
#define PATH_NAMES 8

static uint64_t blame_start_tsc(const struct blame *blame)
{
	return blame->part == PART_BLOCKED ? blame->wait.left_tsc : blame->wait.ready_tsc;
}

static uint64_t blame_ns(const struct invocation *invocation, const struct blame *blame)
{
	uint64_t start_tsc = blame_start_tsc(blame);

	return ns_between(invocation, start_tsc, start_tsc + wait_ticks(&blame->wait, blame->part));
}

/* The names of the callees down to the busiest, outermost first. */
static GPtrArray *busiest_path(const struct account *account)
{
	GPtrArray *names = g_ptr_array_new();

	for (uint32_t i = account_busiest(account); i != CALLEES_ROOT;
	     i = callees_at(account->callees, i)->caller)
		g_ptr_array_insert(names, 0, (void *)callees_at(account->callees, i)->name);
	return names;
}

static uint64_t busiest_ns(const struct account *account)
{
	return callees_at(account->callees, account_busiest(account))->costs[SIDE_OWN].cpu_ns;
}

static void say_meanwhile(Output *out, const struct account *account, size_t indent)
{
	g_autoptr(GPtrArray) names = busiest_path(account);

	output_spaces(out, indent);
	output_text(out, "Meanwhile ");
	output_name(out, thread_identity(account->thread, account->to_tsc)->comm, 0);
	output_text(out, " was ");
	say_parts(out, &account->parts);
	output_text(out, ".\n");
	if (!names->len || busiest_ns(account) < time_parts_sum(&account->parts) / 10)
		return;
	output_spaces(out, indent);
	output_printf(out, "It ran for %s in ", DURATION(busiest_ns(account)));
	for (size_t i = names->len - MIN(names->len, PATH_NAMES), first = i; i < names->len; i++) {
		output_text(out, i > first ? " > " : i ? "... > " : "");
		output_name(out, names->pdata[i], 0);
	}
	output_text(out, "\n");
}

static void say_waker(const struct invocation *invocation, const struct blame *blame, size_t indent)
{
	const struct wait *wait = &blame->wait;
	Output *out = invocation->out;

	output_spaces(out, indent);
	if (blame->waker_kind == WAKER_NONE) {
		output_text(out, "No record tells of a wakeup.\n");
		return;
	}
	if (blame->waker_kind == WAKER_INTERRUPT) {
		output_printf(out, "An interrupt on CPU %u woke it", wait->waker_lane);
		if (!invocation->trace->manifest->traces_kernel) {
			output_text(out,
				    ", such as a timer's or a device's; kernel trace would say which.\n");
			return;
		}
	} else {
		output_text(out, blame->waker_kind == WAKER_THREAD
					 ? "It was woken by "
					 : "It was woken by an interrupt or, more likely, by ");
		say_thread(out, wait->waker, wait->wake_tsc);
	}
	output_text(out, ", in\n");
	say_stack(invocation, &blame->waker, indent + 4, STACK_LINES);
}

static void say_holders(const struct invocation *invocation, const struct blame *blame, size_t indent)
{
	Output *out = invocation->out;

	for (const struct holder *holder = blame->holders;
	     holder < blame->holders + BLAME_HOLDERS && holder->ticks; holder++) {
		if (holder > blame->holders && holder->ticks < blame->holders[0].ticks / 10)
			break;
		output_spaces(out, indent);
		output_printf(out, "CPU %u was held for %s by ", blame->wait.lane,
			      DURATION(timebase_duration_ns(&invocation->trace->timebase, holder->ticks)));
		say_thread(out, holder->thread, blame->wait.back_tsc);
		output_text(out, holder->thread && holder->thread->idle
					 ? ": the CPU was slow to wake, or the thread was throttled.\n"
					 : ".\n");
	}
}

static const char *blame_verb(const struct blame *blame)
{
	if (blame->part == PART_BLOCKED)
		return blame->wait.reason == LEAVE_UNINTERRUPTIBLE ? "was blocked uninterruptibly"
								   : "was blocked";
	return blame->wait.reason == LEAVE_PREEMPTED ? "was pre-empted" : "was awake, but had no CPU";
}

void say_wait(const struct invocation *invocation, const struct blame *blame)
{
	size_t indent = 2 * (size_t)blame->depth;
	Output *out = invocation->out;

	output_text(out, "\n");
	output_spaces(out, indent);
	if (blame->depth)
		say_thread(out, blame->wait.thread, blame->wait.left_tsc);
	output_printf(out, "%s %s for %s", blame->depth ? " in turn" : "It", blame_verb(blame),
		      DURATION(blame_ns(invocation, blame)));
	if (blame->wait_count > 1)
		output_printf(out, " (one of %" PRIu64 " such waits)", blame->wait_count);
	output_text(out, blame->same_wait ? ", in that same wait.\n" : ", in\n");
	if (!blame->same_wait)
		say_stack(invocation, &blame->waiter, indent + 4, STACK_LINES);
	(blame->part == PART_BLOCKED ? say_waker : say_holders)(invocation, blame, indent);
	if (blame->meanwhile.thread)
		say_meanwhile(out, &blame->meanwhile, indent);
}

static void json_meanwhile(Output *out, const struct account *account)
{
	g_autoptr(GPtrArray) names = busiest_path(account);

	json_open(out, "meanwhile", '{');
	json_parts(out, &account->parts);
	json_open(out, "busiest", '[');
	for (size_t i = 0; i < names->len; i++)
		json_string(out, NULL, names->pdata[i]);
	json_close(out, ']');
	json_number(out, "busiest_ns", (int64_t)busiest_ns(account));
	json_close(out, '}');
}

static void json_waker(struct invocation *invocation, const struct blame *blame)
{
	static const char *const kinds[] = { [WAKER_THREAD] = "thread",
					     [WAKER_INTERRUPT] = "interrupt",
					     [WAKER_LIKELY_THREAD] = "likely thread" };
	Output *out = invocation->out;

	if (blame->waker_kind == WAKER_NONE) {
		json_string(out, "waker", NULL);
		return;
	}
	json_open(out, "waker", '{');
	json_string(out, "kind", kinds[blame->waker_kind]);
	json_thread(invocation, blame->waker_kind == WAKER_INTERRUPT ? NULL : blame->wait.waker,
		    blame->wait.wake_tsc);
	json_cpu(invocation, blame->wait.waker_lane);
	json_time(invocation, "time_ns", blame->wait.wake_tsc);
	json_stack(invocation, "stack", &blame->waker);
	json_close(out, '}');
}

static void json_holders(struct invocation *invocation, const struct blame *blame)
{
	Output *out = invocation->out;

	json_bool(out, "preempted", blame->wait.reason == LEAVE_PREEMPTED);
	json_cpu(invocation, blame->wait.lane);
	json_open(out, "holders", '[');
	for (const struct holder *holder = blame->holders;
	     holder < blame->holders + BLAME_HOLDERS && holder->ticks; holder++) {
		json_open(out, NULL, '{');
		json_thread(invocation, holder->thread, blame->wait.back_tsc);
		json_number(out, "duration_ns",
			    (int64_t)timebase_duration_ns(&invocation->trace->timebase, holder->ticks));
		json_close(out, '}');
	}
	json_close(out, ']');
}

void json_wait(struct invocation *invocation, const struct blame *blame)
{
	Output *out = invocation->out;

	json_open(out, NULL, '{');
	json_number(out, "depth", blame->depth);
	json_string(out, "state", time_part_name(blame->part));
	json_thread(invocation, blame->wait.thread, blame->wait.left_tsc);
	json_time(invocation, "start_ns", blame_start_tsc(blame));
	json_number(out, "duration_ns", (int64_t)blame_ns(invocation, blame));
	json_stack(invocation, "stack", &blame->waiter);
	(blame->part == PART_BLOCKED ? json_waker : json_holders)(invocation, blame);
	if (blame->meanwhile.thread)
		json_meanwhile(out, &blame->meanwhile);
	json_close(out, '}');
}
