/*
 * A batch must go out while some of its calls are still open. The first time that happens, a rehearsal runs
 * the whole pass ahead, cuts the same batches without keeping them, and notes how just those calls end.
 */
#include "decoder/analysis/call_list.h"

#define UNLISTED 0

/* A frame that is listed and open. */
struct open_call {
	uint64_t serial; /* counts the listed calls of all threads */
	uint64_t timings;
	uint32_t batch, row;
};

struct listing {
	const struct thread *thread;
	GArray *calls; /* struct listed_call, of this batch */
	GArray *open; /* struct open_call */
	uint32_t first_level; /* of the outermost listed frame, while there is one */
	uint64_t timings; /* how many times the trace has given so far */
	uint32_t tick;
	bool finished;
};

struct lister {
	struct stack_pass pass; /* first, so that a pass is its lister */
	Workers *workers;
	const struct selection *selection;
	const struct call_filter *filter;
	call_sink *sink; /* NULL in the rehearsal */
	void *context;
	GPtrArray *listings;
	GHashTable *outcomes; /* by serial, of the calls that outlast their batch */
	uint64_t serial;
	uint32_t batch, batch_calls;
	bool too_deep;
};

static void lister_run(struct lister *lister);

static void listing_free(void *data)
{
	struct listing *listing = data;

	g_array_unref(listing->calls);
	g_array_unref(listing->open);
	g_free(listing);
}

static struct listing *listing_of(struct lister *lister, struct stack *stack)
{
	if (G_UNLIKELY(!stack->user)) {
		struct listing *listing = stack->user = g_new(struct listing, 1);

		*listing = (struct listing){ .thread = stack->thread,
					     .calls = g_array_new(FALSE, FALSE, sizeof(struct listed_call)),
					     .open = g_array_new(FALSE, FALSE, sizeof(struct open_call)) };
		g_ptr_array_add(lister->listings, listing);
	}
	return stack->user;
}

static uint64_t count_timings(struct listing *listing, const struct stack *stack)
{
	for (; stack->span && listing->tick >= stack->span->first_tick &&
	       listing->tick < stack->span->end_tick && stack->flow->ticks[listing->tick].insn < stack->insn;
	     listing->tick++)
		listing->timings++;
	return listing->timings;
}

static void begin_span(struct stack_pass *pass, struct stack *stack, const struct merged_span *merged)
{
	if (stack)
		listing_of((struct lister *)pass, stack)->tick = merged->span->first_tick;
}

static void end_span(struct stack_pass *pass G_GNUC_UNUSED, struct stack *stack,
		     const struct merged_span *merged)
{
	struct listing *listing = stack ? stack->user : NULL;

	if (!listing)
		return;
	listing->timings += merged->span->end_tick - listing->tick;
	listing->tick = UINT32_MAX;
}

static bool is_long_enough(const struct lister *lister, uint64_t start_tsc, uint64_t end_tsc)
{
	return end_tsc - start_tsc >= lister->filter->min_ticks;
}

static void rehearse(struct lister *lister)
{
	struct lister rehearsal = { .workers = lister->workers,
				    .selection = lister->selection,
				    .filter = lister->filter,
				    .pass.scouted = &lister->pass };

	rehearsal.outcomes = lister->outcomes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	lister_run(&rehearsal);
}

/* Gives the open calls their outcomes. One that will be too short has no listed callee yet, so it is the
 * last. */
static void settle_open_calls(struct lister *lister, struct listing *listing)
{
	for (uint32_t i = listing->open->len; i--;) {
		const struct open_call *open = &g_array_index(listing->open, struct open_call, i);

		if (open->batch != lister->batch)
			break;
		if (!lister->outcomes)
			rehearse(lister);

		struct listed_call *call = &g_array_index(listing->calls, struct listed_call, open->row);
		const struct call_outcome *outcome =
			g_hash_table_lookup(lister->outcomes, GSIZE_TO_POINTER(open->serial));

		call->outcome = outcome ? *outcome : call->outcome;
		if (!is_long_enough(lister, call->start_tsc, call->outcome.end_tsc))
			g_array_set_size(listing->calls, open->row);
		g_hash_table_remove(lister->outcomes, GSIZE_TO_POINTER(open->serial));
	}
}

static int compare_listings(const void *a, const void *b)
{
	return thread_compare((*(struct listing *const *)a)->thread, (*(struct listing *const *)b)->thread);
}

/* A listing keeps its memory only while it is busy, so that the threads together hold little more than a
 * batch. */
static void send_listing(struct lister *lister, struct listing *listing)
{
	GArray *calls = listing->calls;
	bool busy = calls->len > CALL_BATCH / 8;

	settle_open_calls(lister, listing);
	if (calls->len && !lister->pass.stop)
		lister->pass.stop = !lister->sink(lister->context, listing->thread,
						  (const struct listed_call *)calls->data, calls->len);
	if (busy)
		g_array_set_size(calls, 0);
	else
		g_free(g_array_steal(calls, NULL));
}

static void end_batch(struct lister *lister)
{
	g_ptr_array_sort(lister->listings, compare_listings);
	for (size_t i = 0; lister->sink && i < lister->listings->len; i++)
		send_listing(lister, lister->listings->pdata[i]);
	for (size_t i = lister->listings->len; i--;)
		if (((struct listing *)lister->listings->pdata[i])->finished)
			g_ptr_array_remove_index_fast(lister->listings, i);
	lister->batch++;
	lister->batch_calls = 0;
}

static bool is_listed(const struct call_filter *filter, struct listing *listing, const struct stack *stack,
		      const struct frame *frame)
{
	uint32_t level = stack->count - 1;

	if (!listing->open->len) {
		if (filter->functions ? !g_hash_table_contains(filter->functions, frame->function)
				      : level > 0)
			return false;
		listing->first_level = level;
	}
	return level - listing->first_level < filter->levels;
}

static void append_call(GArray *calls, const struct frame *frame, const struct frame *caller)
{
	g_array_set_size(calls, calls->len + 1);
	g_array_index(calls, struct listed_call, calls->len - 1) = (struct listed_call){
		.function = frame->function,
		.caller = caller ? caller->function : NULL,
		.id = frame->id,
		.call_ip = frame->call_ip,
		.start_tsc = frame->start_tsc,
		.outcome = { .end_tsc = frame->start_tsc, .end = END_OPEN },
		.depth = frame->depth,
		.kind = frame->kind,
		.caller_kind = caller ? caller->kind : FRAME_FUNCTION,
		.kernel = frame->kernel,
		.tail = frame->tail,
		.continued = frame->continued,
	};
}

static void open_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct lister *lister = (struct lister *)pass;
	struct listing *listing = listing_of(lister, stack);

	if (!is_listed(lister->filter, listing, stack, frame))
		return;
	if (lister->batch_calls == CALL_BATCH)
		end_batch(lister);
	lister->batch_calls++;
	frame->user.number = ++lister->serial;
	g_array_append_vals(listing->open,
			    &(struct open_call){ lister->serial, count_timings(listing, stack), lister->batch,
						 listing->calls->len },
			    1);
	if (lister->sink)
		append_call(listing->calls, frame, frame_caller(stack, frame));
}

static void close_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct lister *lister = (struct lister *)pass;
	struct listing *listing = stack->user;

	if (frame->user.number == UNLISTED)
		return;

	struct open_call open = g_array_index(listing->open, struct open_call, --listing->open->len);
	struct call_outcome outcome = { frame->end_tsc,
					frame->total_insns,
					frame->self_insns,
					frame->total_ticks,
					frame->end,
					frame->inferred,
					count_timings(listing, stack) == open.timings };

	if (open.batch != lister->batch) {
		if (!lister->sink)
			g_hash_table_insert(lister->outcomes, GSIZE_TO_POINTER(open.serial),
					    g_memdup2(&outcome, sizeof(outcome)));
	} else if (!is_long_enough(lister, frame->start_tsc, frame->end_tsc)) {
		lister->batch_calls--;
		listing->calls->len = open.row;
	} else if (lister->sink) {
		g_array_index(listing->calls, struct listed_call, open.row).outcome = outcome;
	}
}

static void finish_thread(struct stack_pass *pass, struct stack *stack)
{
	((struct lister *)pass)->too_deep |= stack->too_deep;
	if (stack->user)
		((struct listing *)stack->user)->finished = true;
}

static void lister_run(struct lister *lister)
{
	g_autoptr(GPtrArray) listings = lister->listings = g_ptr_array_new_with_free_func(listing_free);

	lister->pass = (struct stack_pass){ .open = open_frame,
					    .close = close_frame,
					    .span = begin_span,
					    .span_end = end_span,
					    .finish = finish_thread,
					    .look_back = lister->filter->look_back,
					    .nested = true,
					    .scouted = lister->pass.scouted };
	stacks_run(lister->workers, lister->selection, &lister->pass);
	end_batch(lister);
}

bool calls_list(Workers *workers, const struct selection *selection, const struct call_filter *filter,
		call_sink *sink, void *context)
{
	struct lister lister = {
		.workers = workers, .selection = selection, .filter = filter, .sink = sink, .context = context
	};

	lister_run(&lister);
	g_clear_pointer(&lister.outcomes, g_hash_table_unref);
	return !lister.too_deep;
}
