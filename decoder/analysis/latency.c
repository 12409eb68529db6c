#include "decoder/analysis/latency.h"

#include "bundle/search.h"

/* A selection tries its pids one by one, for every span. */
#define MAX_CALLERS 64

struct open_call {
	struct timed_call call; /* its parts hold the stopwatch's reading at the start */
	uint32_t level; /* how many frames the stack has with it on top */
	bool seen_entering;
};

/* stack->user, once the thread has been in the function. */
struct caller {
	struct open_call *calls; /* innermost last */
	size_t count, room;
	uint32_t level; /* of the innermost, or 0 */
	size_t lost; /* calls that a gap cut, whose ends may yet be seen */
	bool had_gap;
};

struct measuring {
	const struct latency_query *query;
	GByteArray *wanted; /* by the function's index */
	Stopwatch *stopwatch;
	Latency *latency;
	uint64_t slow_ns; /* no faster call can be among the slowest */
	uint64_t period_ticks;
};

int timed_call_compare(const void *a, const void *b)
{
	const struct timed_call *x = a, *y = b;

	return COMPARE(y->duration_ns, x->duration_ns) ?: COMPARE(x->start_tsc, y->start_tsc) ?:
		COMPARE(x->id.lane, y->id.lane) ?: COMPARE(x->id.unit, y->id.unit) ?:
		COMPARE(x->id.ordinal, y->id.ordinal);
}

static void trim_slowest(struct measuring *measuring)
{
	GArray *slowest = measuring->latency->slowest;
	size_t keep = measuring->query->keep_slowest;

	g_array_sort(slowest, timed_call_compare);
	if (slowest->len > keep) {
		measuring->slow_ns = g_array_index(slowest, struct timed_call, keep).duration_ns;
		g_array_set_size(slowest, keep);
	}
}

static void add_call(struct measuring *measuring, const struct timed_call *call)
{
	const struct latency_query *query = measuring->query;
	Latency *latency = measuring->latency;

	latency->calls++;
	for (size_t i = 0; i < TIME_PARTS; i++)
		latency->total.ns[i] += call->parts.ns[i];
	durations_add(latency->durations, call->duration_ns);
	if (query->visit)
		query->visit(query->context, call);
	if (!query->keep_slowest || call->duration_ns < measuring->slow_ns)
		return;
	g_array_append_vals(latency->slowest, call, 1);
	if (latency->slowest->len / 2 > query->keep_slowest)
		trim_slowest(measuring);
}

/* Both ends of a call that a gap cut may be seen, and it counts once. */
static void count_cut(Latency *latency, struct caller *caller, bool seen_entering, enum frame_end end)
{
	if (!seen_entering && caller->lost)
		caller->lost--;
	else if (end == END_GAP || (!seen_entering && caller->had_gap))
		latency->cut_by_gap++;
	else
		latency->cut_by_edge++;
	caller->lost += end == END_GAP;
}

static void end_call(struct measuring *measuring, struct caller *caller, uint64_t tsc, enum frame_end end)
{
	struct open_call *open = &caller->calls[--caller->count];
	struct timed_call *call = &open->call;

	caller->level = caller->count ? open[-1].level : 0;
	if (!open->seen_entering || end > END_UNWIND) {
		count_cut(measuring->latency, caller, open->seen_entering, end);
		return;
	}
	call->parts = stopwatch_since(measuring->stopwatch, call->thread, tsc, &call->parts);
	call->duration_ns = time_parts_sum(&call->parts);
	add_call(measuring, call);
}

static struct caller *caller_of(struct stack *stack)
{
	if (!stack->user)
		stack->user = g_new0(struct caller, 1);
	return stack->user;
}

static void begin_call(struct measuring *measuring, struct stack *stack, const struct frame *frame)
{
	struct caller *caller = caller_of(stack);

	if (caller->count == caller->room)
		caller->calls = g_renew(struct open_call, caller->calls, caller->room = 2 * caller->room + 1);
	caller->level = stack->count;
	caller->calls[caller->count++] = (struct open_call){
		.call = { .id = frame->id,
			  .thread = stack->thread,
			  .function = frame->function,
			  .start_tsc = frame->start_tsc,
			  .parts = stopwatch_read(measuring->stopwatch, stack->thread, frame->start_tsc) },
		.level = stack->count,
		.seen_entering = !frame->inferred && !frame->continued,
	};
}

static void on_open(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct measuring *measuring = pass->context;
	struct caller *caller = stack->user;
	uint32_t index = frame_index(frame);
	bool wanted = index < measuring->wanted->len && measuring->wanted->data[index];

	if (caller && caller->level >= stack->count && (wanted || !frame->tail))
		end_call(measuring, caller, frame->start_tsc, frame->tail ? END_TAIL : END_GAP);
	if (wanted)
		begin_call(measuring, stack, frame);
	else if (frame->kind == FRAME_INTERRUPT)
		stopwatch_interrupt_opens(measuring->stopwatch, stack->thread, frame);
}

static void on_close(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct measuring *measuring = pass->context;
	struct caller *caller = stack->user;

	if (!caller || !caller->level)
		return;
	if (frame->kind == FRAME_INTERRUPT)
		stopwatch_interrupt_closes(measuring->stopwatch, stack->thread, frame);
	while (caller->level > stack->count || (caller->level == stack->count && frame->end != END_TAIL))
		end_call(measuring, caller, frame->end_tsc, frame->end);
}

static void on_span(struct stack_pass *pass, struct stack *stack, const struct merged_span *next)
{
	struct measuring *measuring = pass->context;

	if (!stack)
		return;

	const struct caller *caller = stack->user;

	measuring->period_ticks = MAX(measuring->period_ticks, next->batch->flow.period_ticks);
	stopwatch_span(measuring->stopwatch, next->span, caller && caller->level);
	if (next->span->state == SPAN_GAP && stack->count)
		caller_of(stack)->had_gap = true;
}

static void on_finish(struct stack_pass *pass, struct stack *stack)
{
	struct caller *caller = stack->user;

	if (!caller)
		return;
	while (caller->count)
		end_call(pass->context, caller, stack->tsc, END_OPEN);
	g_free(caller->calls);
	g_free(caller);
}

static GByteArray *mark_functions(const GPtrArray *functions)
{
	GArray *marks = g_array_new(FALSE, TRUE, 1);

	for (size_t i = 0; i < functions->len; i++) {
		uint32_t index = frame_index(&(struct frame){ .function = functions->pdata[i] });

		g_array_set_size(marks, MAX(marks->len, index + 1));
		marks->data[index] = true;
	}
	return (GByteArray *)marks;
}

static bool holds_one_of(const struct image *image, const GPtrArray *functions)
{
	for (size_t i = 0; i < functions->len; i++)
		if (((const struct function *)functions->pdata[i])->image->content == image->content)
			return true;
	return false;
}

static bool are_all_in_files(const GPtrArray *functions)
{
	for (size_t i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		if (!function->image || function->image->name || !function->image->content)
			return false;
	}
	return true;
}

/* The pids that ever map the functions, so that the rest of the machine need not be decoded; or NULL. */
static GArray *possible_callers(const Trace *trace, const GPtrArray *functions)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	if (!are_all_in_files(functions))
		return NULL;
	for (size_t i = 0; i < trace->state->len && pids->len <= MAX_CALLERS; i++) {
		const struct record *record = &g_array_index(trace->state, struct record, i);
		bool maps = record->kind == RECORD_MAP &&
			    holds_one_of(images_find(trace->images, record->map.image), functions);
		bool inherits = record->kind == RECORD_FORK &&
				g_hash_table_contains(seen, GINT_TO_POINTER(record->fork.parent_pid));
		int32_t pid = maps ? record->map.pid : record->fork.pid;

		if (maps && pid == PID_KERNEL)
			return NULL;
		if ((maps || inherits) && g_hash_table_add(seen, GINT_TO_POINTER(pid)))
			g_array_append_val(pids, pid);
	}
	return pids->len <= MAX_CALLERS ? g_steal_pointer(&pids) : NULL;
}

static uint64_t resolution_ns(const Trace *trace, uint64_t period_ticks)
{
	if (trace->manifest->pt_config & PT_CONFIG_CYC)
		return 0;
	return period_ticks ? timebase_duration_ns(&trace->timebase, period_ticks) : UINT64_MAX;
}

Latency *latency_measure(Workers *workers, const struct selection *selection,
			 const struct latency_query *query)
{
	const Trace *trace = workers_trace(workers);
	g_autoptr(GArray) pids =
		selection->pids ? g_array_ref(selection->pids) : possible_callers(trace, query->functions);
	struct selection narrowed = *selection;

	narrowed.pids = pids;

	g_autoptr(Stopwatch) stopwatch = stopwatch_new(trace, &narrowed);
	g_autoptr(GByteArray) wanted = mark_functions(query->functions);
	Latency *latency = g_new0(Latency, 1);
	struct measuring measuring = {
		.query = query, .wanted = wanted, .stopwatch = stopwatch, .latency = latency
	};
	struct stack_pass pass = { .open = on_open,
				   .close = on_close,
				   .span = on_span,
				   .finish = on_finish,
				   .context = &measuring };

	latency->durations = durations_new();
	latency->slowest = g_array_new(FALSE, FALSE, sizeof(struct timed_call));
	stacks_run(workers, &narrowed, &pass);
	trim_slowest(&measuring);
	latency->resolution_ns = resolution_ns(trace, measuring.period_ticks);
	return latency;
}

void latency_free(Latency *latency)
{
	if (!latency)
		return;
	durations_free(latency->durations);
	g_array_unref(latency->slowest);
	g_free(latency);
}
