#include "decoder/analysis/account.h"

struct accounting {
	struct account account;
	Stopwatch *stopwatch;
	struct descent descent;
};

uint64_t wait_ticks(const struct wait *wait, enum time_part part)
{
	return part == PART_BLOCKED ? wait->ready_tsc - wait->left_tsc : wait->back_tsc - wait->ready_tsc;
}

static void waits_add(struct waits *waits, struct wait wait, enum time_part part)
{
	waits->count += wait_ticks(&wait, part) > 0;
	for (size_t i = 0; i < ACCOUNT_WAITS; i++) {
		struct wait shorter = waits->longest[i];

		if (wait_ticks(&wait, part) > wait_ticks(&shorter, part)) {
			waits->longest[i] = wait;
			wait = shorter;
		}
	}
}

void account_add_wait(struct account *account, const struct wait *wait)
{
	if (!wait)
		return;
	waits_add(&account->blocked, *wait, PART_BLOCKED);
	waits_add(&account->runnable, *wait, PART_RUNNABLE);
}

static void on_open(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct accounting *accounting = pass->context;

	descent_open(&accounting->descent, frame);
	if (frame->kind == FRAME_INTERRUPT)
		stopwatch_interrupt_opens(accounting->stopwatch, stack->thread, frame);
}

static void on_close(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct accounting *accounting = pass->context;

	descent_close(&accounting->descent, frame);
	if (frame->kind == FRAME_INTERRUPT && frame->end != END_OPEN)
		stopwatch_interrupt_closes(accounting->stopwatch, stack->thread, frame);
}

static void on_span(struct stack_pass *pass, struct stack *stack, const struct merged_span *next)
{
	struct accounting *accounting = pass->context;

	if (stack)
		account_add_wait(&accounting->account,
				 stopwatch_span(accounting->stopwatch, next->span, true));
}

struct account account_measure(Workers *workers, const struct thread *thread, uint64_t from_tsc,
			       uint64_t to_tsc, uint64_t look_back)
{
	const Trace *trace = workers_trace(workers);
	struct selection selection = { .from_tsc = CLAMP(thread->born_tsc, from_tsc, to_tsc),
				       .to_tsc = to_tsc,
				       .thread = thread };
	g_autoptr(Stopwatch) stopwatch = stopwatch_new(trace, &selection);
	struct time_parts reading = stopwatch_read(stopwatch, thread, selection.from_tsc);
	Callees *callees = callees_new(trace);
	struct accounting accounting = {
		.account = { .thread = thread,
			     .from_tsc = selection.from_tsc,
			     .to_tsc = to_tsc,
			     .callees = callees },
		.stopwatch = stopwatch,
		.descent = { .callees = callees, .side = SIDE_OWN },
	};
	struct stack_pass pass = { .open = on_open,
				   .close = on_close,
				   .span = on_span,
				   .context = &accounting,
				   .look_back = look_back,
				   .nested = true };

	stacks_run(workers, &selection, &pass);
	account_add_wait(&accounting.account, stopwatch_end(stopwatch, thread));
	accounting.account.parts = stopwatch_since(stopwatch, thread, to_tsc, &reading);
	return accounting.account;
}

uint32_t account_busiest(const struct account *account)
{
	uint64_t cpu_ns = account->parts.ns[PART_RUNNING] + account->parts.ns[PART_INTERRUPTS];

	for (uint32_t busiest = CALLEES_ROOT;;) {
		uint32_t caller = busiest;
		uint64_t most_ns = cpu_ns * 2 / 5;

		for (uint32_t i = callees_at(account->callees, caller)->first_callee; i;) {
			const struct callee *callee = callees_at(account->callees, i);

			if (callee->costs[SIDE_OWN].cpu_ns > most_ns) {
				most_ns = callee->costs[SIDE_OWN].cpu_ns;
				busiest = i;
			}
			i = callee->next_sibling;
		}
		if (busiest == caller || callees_at(account->callees, busiest)->kind == FRAME_INTERRUPT)
			return busiest;
	}
}
