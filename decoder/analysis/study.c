#include "decoder/analysis/study.h"

#include "bundle/search.h"

/* Long calls are all much alike, so once this much has been followed a few examples are enough. */
#define ENOUGH_INSNS 50000000
#define ENOUGH_EXAMPLES 8

/* stack->user, for a thread that has examples. */
struct follower {
	const struct example *example; /* the one under way, or NULL */
	uint32_t level; /* how many frames the stack has with it on top */
	bool jumped; /* its own frame has given way to a tail call */
	uint32_t asides; /* open interrupts and signal handlers */
	uint64_t start_insns;
	struct time_parts reading;
	struct descent descent;
	struct route route;
};

struct studying {
	struct study *study;
	GHashTable *examples; /* those still to come, by id */
	size_t under_way;
	Stopwatch *stopwatch;
	Graph *graph;
};

static bool is_aside(const struct frame *frame)
{
	return frame->kind == FRAME_INTERRUPT || frame->kind == FRAME_SIGNAL;
}

static void catch_up(struct follower *follower, const struct stack *stack)
{
	if (follower->asides)
		route_skip(&follower->route, stack);
	else
		route_follow(&follower->route, stack, follower->descent.index);
}

static void begin_call(struct studying *studying, struct stack *stack, const struct frame *frame,
		       const struct example *example)
{
	struct follower *follower = stack->user;

	studying->under_way++;
	follower->example = example;
	follower->level = stack->count;
	follower->jumped = false;
	follower->asides = 0;
	follower->start_insns = stack->insns;
	follower->reading = stopwatch_read(studying->stopwatch, stack->thread, frame->start_tsc);
	follower->descent = (struct descent){ .callees = studying->study->callees, .side = example->side };
	follower->route.learning = example->side != SIDE_OWN;
	follower->route.kernel = frame->kernel;
	route_skip(&follower->route, stack);
}

static void end_own_call(struct studying *studying, const struct follower *follower, uint64_t tsc,
			 enum frame_end end)
{
	struct study *study = studying->study;

	if (end == END_OPEN)
		account_add_wait(&study->account, stopwatch_end(studying->stopwatch, study->account.thread));
	study->account.to_tsc = tsc;
	study->end = end;
	study->first_detour = follower->route.first;
	study->longest_detour = follower->route.longest;
}

static bool has_enough(const struct study *study)
{
	return study->insns[SIDE_TYPICAL] > ENOUGH_INSNS && study->calls[SIDE_TYPICAL] >= ENOUGH_EXAMPLES;
}

static void end_call(struct stack_pass *pass, struct stack *stack, uint64_t tsc, enum frame_end end)
{
	struct studying *studying = pass->context;
	struct study *study = studying->study;
	struct follower *follower = stack->user;
	enum side side = follower->example->side;

	route_end(&follower->route, tsc);
	if (side == SIDE_OWN)
		end_own_call(studying, follower, tsc, end);

	struct time_parts parts =
		stopwatch_since(studying->stopwatch, stack->thread, tsc, &follower->reading);

	for (size_t i = 0; i < TIME_PARTS; i++)
		study->parts[side].ns[i] += parts.ns[i];
	study->insns[side] += stack->insns - follower->start_insns;
	study->calls[side]++;
	follower->example = NULL;
	if (has_enough(study))
		g_hash_table_remove_all(studying->examples);
	pass->stop = --studying->under_way == 0 && g_hash_table_size(studying->examples) == 0;
}

static void open_callee(struct studying *studying, struct stack *stack, struct frame *frame)
{
	struct follower *follower = stack->user;

	catch_up(follower, stack);
	descent_open(&follower->descent, frame);
	follower->asides += is_aside(frame);
	if (!follower->asides)
		route_call(&follower->route, frame);
	if (frame->kind == FRAME_INTERRUPT)
		stopwatch_interrupt_opens(studying->stopwatch, stack->thread, frame);
}

static void on_open(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct studying *studying = pass->context;
	struct follower *follower = stack->user;

	if (!follower)
		return;
	if (follower->example && follower->level >= stack->count &&
	    (!frame->tail || frame->function == follower->example->call.function))
		end_call(pass, stack, frame->start_tsc, frame->tail ? END_TAIL : END_GAP);
	if (follower->example) {
		open_callee(studying, stack, frame);
		return;
	}

	const struct example *example = g_hash_table_lookup(studying->examples, &frame->id);

	if (example && example->call.function == frame->function) {
		g_hash_table_remove(studying->examples, &frame->id);
		begin_call(studying, stack, frame, example);
	}
}

static void on_close(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct studying *studying = pass->context;
	struct follower *follower = stack->user;

	if (!follower || !follower->example)
		return;
	catch_up(follower, stack);
	if (stack->count > follower->level || (stack->count == follower->level && follower->jumped)) {
		descent_close(&follower->descent, frame);
		follower->asides -= is_aside(frame);
		if (frame->kind == FRAME_INTERRUPT && frame->end != END_OPEN)
			stopwatch_interrupt_closes(studying->stopwatch, stack->thread, frame);
	}
	if (stack->count == follower->level && frame->end == END_TAIL)
		follower->jumped = true;
	else if (stack->count <= follower->level)
		end_call(pass, stack, frame->end_tsc, frame->end);
}

static void on_span(struct stack_pass *pass, struct stack *stack, const struct merged_span *next)
{
	struct studying *studying = pass->context;

	if (!stack)
		return;
	if (!stack->user)
		stack->user = g_memdup2(&(struct follower){ .route = { .turns = studying->study->turns,
								       .graph = studying->graph } },
					sizeof(struct follower));

	struct follower *follower = stack->user;
	const struct wait *wait = stopwatch_span(studying->stopwatch, next->span, follower->example);

	if (wait && follower->example->side == SIDE_OWN)
		account_add_wait(&studying->study->account, wait);
	route_enter(&follower->route, next->span);
}

static void on_span_end(struct stack_pass *, struct stack *stack, const struct merged_span *)
{
	struct follower *follower = stack ? stack->user : NULL;

	if (follower && follower->example)
		catch_up(follower, stack);
}

static void on_finish(struct stack_pass *pass, struct stack *stack)
{
	struct follower *follower = stack->user;

	if (follower && follower->example)
		end_call(pass, stack, stack->tsc, END_OPEN);
	g_free(follower);
}

static void follow(Workers *workers, const struct selection *selection, const struct example *examples,
		   size_t count, struct study *study)
{
	const Trace *trace = workers_trace(workers);
	g_autoptr(Stopwatch) stopwatch = stopwatch_new(trace, selection);
	g_autoptr(GHashTable) by_id = frame_table_new(NULL, NULL);
	struct studying studying = { study, by_id, 0, stopwatch, trace->graph };
	struct stack_pass pass = { .open = on_open,
				   .close = on_close,
				   .span = on_span,
				   .span_end = on_span_end,
				   .finish = on_finish,
				   .context = &studying };

	for (size_t i = 0; i < count; i++)
		g_hash_table_insert(by_id, (void *)&examples[i].call.id, (void *)&examples[i]);
	stacks_run(workers, selection, &pass);
}

/* The start of the unit with the call instruction, which a stub can put well before the callee's start. */
static uint64_t lead_tsc(const Trace *trace, const struct timed_call *call)
{
	struct unit unit;

	return just_before(!call->id.in_hole && unit_named(trace, call->id.lane, call->id.unit, &unit)
				   ? MIN(unit.from_tsc, call->start_tsc)
				   : call->start_tsc);
}

static int compare_leads(const void *a, const void *b, void *trace)
{
	return COMPARE(lead_tsc(trace, &((const struct example *)a)->call),
		       lead_tsc(trace, &((const struct example *)b)->call));
}

/* Follows the first example, and those that it would take no further trace to reach. Returns how many. */
static size_t follow_cluster(Workers *workers, const struct example *examples, size_t count,
			     struct study *study)
{
	const Trace *trace = workers_trace(workers);
	g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct selection selection = selection_all(trace);
	uint64_t end_tsc = selection.from_tsc = lead_tsc(trace, &examples->call);
	size_t taken = 0;

	selection.tids = tids;
	for (; taken < count && lead_tsc(trace, &examples[taken].call) <= end_tsc; taken++) {
		const struct timed_call *call = &examples[taken].call;

		end_tsc = MAX(end_tsc, call->start_tsc + timebase_ticks(&trace->timebase, call->duration_ns));
		if (!selection_has_thread_at(&selection, call->thread, call->start_tsc))
			g_array_append_val(tids, thread_identity(call->thread, call->start_tsc)->tid);
	}
	follow(workers, &selection, examples, taken, study);
	return taken;
}

void study_examples(Workers *workers, const GArray *examples, struct study *study)
{
	g_autoptr(GArray) sorted = g_array_copy((GArray *)examples);

	g_array_sort_with_data(sorted, compare_leads, (void *)workers_trace(workers));
	for (size_t done = 0; done < sorted->len && !has_enough(study);)
		done += follow_cluster(workers, &g_array_index(sorted, struct example, done),
				       sorted->len - done, study);
}

void study_call(Workers *workers, const struct timed_call *call, struct study *study)
{
	struct selection selection = selection_all(workers_trace(workers));

	selection.from_tsc = just_before(call->start_tsc);
	selection.thread = call->thread;
	study->account = (struct account){ .thread = call->thread,
					   .from_tsc = call->start_tsc,
					   .callees = study->callees };
	follow(workers, &selection, &(struct example){ *call, SIDE_OWN }, 1, study);
	study->account.parts = study->parts[SIDE_OWN];
}
