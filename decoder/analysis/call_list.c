/*
 * A call's row needs its end, and its depth needs callers that only later returns reveal. So the first read
 * stores the calls, and sends them afterwards if they fit one batch. Otherwise it was a rehearsal: it has
 * noted how the calls end that outlast their batch, and a second read cuts the same batches and sends them.
 */
#include "decoder/analysis/call_tree.h"

#define NO_LEVEL UINT32_MAX

/*
 * stack->user. In a listed frame, user.number is `timings` at its start. user.pointer is its stored call; or,
 * once its batch is over, the place for its outcome.
 */
struct listing {
	struct call_pile pile;
	struct call_tree tree;
	struct stack *stack; /* NULL once the thread is finished */
	struct frame *ground;
	uint64_t ground_serial;
	uint32_t first_level; /* of the outermost listed frame */
	uint64_t timings; /* how many times the trace has given so far */
	const struct tick *tick, *end_tick; /* those of the span that are yet to be counted */
	uint64_t tick_insn; /* of `tick`; UINT64_MAX if there is none */
};

struct lister {
	struct stack_pass pass; /* first, so that a pass is its lister */
	struct call_filter filter;
	struct call_store store;
	struct call_outlet outlet;
	GPtrArray *listings;
	GQueue late_outcomes; /* in the order in which the batches need them */
	struct call_outcome needless;
	uint64_t grounds, batches;
	bool rehearsed, too_deep;
};

static void listing_free(void *listing)
{
	call_pile_clear(&((struct listing *)listing)->pile);
	g_free(listing);
}

static G_GNUC_NO_INLINE void add_listing(struct lister *lister, struct stack *stack)
{
	struct listing *listing = stack->user = g_new(struct listing, 1);

	*listing = (struct listing){ .tree.thread = stack->thread,
				     .stack = stack,
				     .first_level = lister->filter.functions ? NO_LEVEL : 0,
				     .tick_insn = UINT64_MAX };
	g_ptr_array_add(lister->listings, listing);
}

static struct listing *listing_of(struct lister *lister, struct stack *stack)
{
	if (G_UNLIKELY(!stack->user))
		add_listing(lister, stack);
	return stack->user;
}

static void await_tick(struct listing *listing, const struct tick *tick)
{
	listing->tick = tick;
	listing->tick_insn = tick < listing->end_tick ? tick->insn : UINT64_MAX;
}

static inline uint64_t count_timings(struct listing *listing, const struct stack *stack)
{
	for (; listing->tick_insn < stack->insn; listing->timings++)
		await_tick(listing, listing->tick + 1);
	return listing->timings;
}

static void begin_span(struct stack_pass *pass, struct stack *stack, const struct merged_span *merged)
{
	if (!stack)
		return;

	struct listing *listing = listing_of((struct lister *)pass, stack);

	listing->end_tick = stack->flow->ticks + merged->span->end_tick;
	await_tick(listing, stack->flow->ticks + merged->span->first_tick);
}

static void end_span(struct stack_pass *, struct stack *stack, const struct merged_span *)
{
	struct listing *listing = stack ? stack->user : NULL;

	if (!listing)
		return;
	listing->timings += listing->end_tick - listing->tick;
	await_tick(listing, listing->end_tick);
}

/* Returns false if the frame is listed in an earlier batch, as its callers then are. */
static bool outlast_batch(struct lister *lister, struct frame *frame)
{
	if (!call_store_holds(&lister->store, frame->user.pointer))
		return !frame->user.pointer;
	if (lister->rehearsed) {
		g_autofree struct call_outcome *outcome = g_queue_pop_head(&lister->late_outcomes);

		if (outcome)
			call_store_conclude(&lister->store, frame->user.pointer, *outcome);
		frame->user.pointer = &lister->needless;
	} else {
		frame->user.pointer = g_new0(struct call_outcome, 1);
		g_queue_push_tail(&lister->late_outcomes, frame->user.pointer);
	}
	return true;
}

static void settle_open_calls(struct lister *lister, const struct listing *listing)
{
	/* A stack without a ground may be hidden, and then has no open frames. */
	if (!listing->stack || !listing->ground)
		return;
	for (uint32_t i = listing->stack->count; i--;)
		if (!outlast_batch(lister, &listing->stack->frames[i]))
			break;
	outlast_batch(lister, listing->ground);
}

static int compare_listings(const void *a, const void *b)
{
	return thread_compare((*(struct listing *const *)a)->tree.thread,
			      (*(struct listing *const *)b)->tree.thread);
}

static void end_batch(struct lister *lister, bool send)
{
	GPtrArray *listings = lister->listings;

	g_ptr_array_sort(listings, compare_listings);
	for (size_t i = 0; i < listings->len; i++) {
		struct listing *listing = listings->pdata[i];

		settle_open_calls(lister, listing);
		if (send)
			call_tree_send(&listing->tree, &listing->pile, &lister->outlet);
		call_pile_clear(&listing->pile);
	}
	for (size_t i = listings->len; i--;)
		if (!((struct listing *)listings->pdata[i])->stack)
			g_ptr_array_remove_index_fast(listings, i);
	call_store_empty(&lister->store);
	lister->pass.stop = lister->outlet.stopped;
	lister->batches++;
}

static G_GNUC_NO_INLINE void make_room(struct lister *lister, struct listing *listing,
				       const struct frame *frame)
{
	while (!call_store_prepare(&lister->store, &listing->pile, frame))
		end_batch(lister, lister->rehearsed);
}

static inline struct stored_call *store_call(struct lister *lister, struct listing *listing,
					     struct frame *frame, const struct frame *caller)
{
	if (G_UNLIKELY(!call_store_is_ready(&listing->pile, frame)))
		make_room(lister, listing, frame);

	struct stored_call *call = listing->pile.next++;

	stored_call_begin(call, &listing->pile.origin, frame, caller);
	frame->user.number = count_timings(listing, listing->stack);
	return frame->user.pointer = call;
}

/* Without `functions`, a level is only the least that the depth can turn out to be. */
static bool is_listed(const struct call_filter *filter, struct listing *listing, const struct frame *frame,
		      uint32_t level)
{
	if (listing->first_level == NO_LEVEL) {
		if (!g_hash_table_contains(filter->functions, frame->function))
			return false;
		listing->first_level = level;
	}
	return level - listing->first_level < filter->levels;
}

static void open_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct lister *lister = (struct lister *)pass;
	struct listing *listing = stack->user;
	uint32_t level = stack->count - 1;

	if (G_LIKELY(!frame->outer) && is_listed(&lister->filter, listing, frame, level))
		store_call(lister, listing, frame, level ? frame - 1 : listing->ground);
}

static void open_ground(struct stack_pass *pass, struct stack *stack, struct frame *ground)
{
	struct lister *lister = (struct lister *)pass;
	struct listing *listing = listing_of(lister, stack);

	listing->ground_serial = ++lister->grounds;
	if (pass->nested) {
		listing->ground = ground;
		return;
	}

	struct stored_call *call = store_call(lister, listing, ground, ground);

	call->ground = true;
	call->serial = listing->ground_serial;
	listing->ground = ground;
}

static inline struct call_outcome outcome_of(struct listing *listing, const struct frame *frame,
					     uint64_t timings)
{
	return (struct call_outcome){ .ticks = frame->end_tsc - frame->start_tsc,
				      .on_cpu_ticks = frame->total_ticks,
				      .insns = frame->total_insns,
				      .self_insns = frame->self_insns,
				      .end = frame->end,
				      .inferred = frame->inferred,
				      .interpolated = count_timings(listing, listing->stack) == timings };
}

static G_GNUC_NO_INLINE void close_outer(struct lister *lister, struct listing *listing,
					 const struct frame *frame)
{
	struct call_outcome outcome = outcome_of(listing, frame, listing->ground->user.number);
	void *key = GSIZE_TO_POINTER(listing->ground_serial);
	GArray *outcomes = g_hash_table_lookup(lister->outlet.outer_outcomes, key);

	if (lister->rehearsed)
		return;
	if (!outcomes) {
		outcomes = g_array_new(FALSE, FALSE, sizeof(outcome));
		g_hash_table_insert(lister->outlet.outer_outcomes, key, outcomes);
	}
	g_array_append_val(outcomes, outcome);
}

/* A call that is too short has no stored callees, so it is the last in its pile. */
static inline __attribute__((always_inline)) void close_call(struct lister *lister, struct listing *listing,
							     struct frame *frame, uint64_t min_ticks)
{
	struct call_outcome outcome = outcome_of(listing, frame, frame->user.number);
	void *place = frame->user.pointer;

	if (G_UNLIKELY(!call_store_holds(&lister->store, place)))
		*(struct call_outcome *)place = outcome;
	else if (outcome.ticks >= min_ticks || !call_store_take_back(&lister->store, &listing->pile, place))
		call_store_conclude(&lister->store, place, outcome);
}

static void close_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct lister *lister = (struct lister *)pass;
	struct listing *listing = stack->user;

	if (G_LIKELY(frame->user.pointer))
		close_call(lister, listing, frame, lister->filter.min_ticks);
	else if (frame->outer)
		close_outer(lister, listing, frame);
	if (lister->filter.functions && listing->first_level == stack->count - 1)
		listing->first_level = NO_LEVEL;
}

/* With `functions`, a ground is needed only for the calls on it. */
static void close_ground(struct stack_pass *pass, struct stack *stack, struct frame *ground)
{
	struct lister *lister = (struct lister *)pass;
	struct listing *listing = stack->user;

	if (ground->user.pointer)
		close_call(lister, listing, ground,
			   lister->filter.functions ? UINT64_MAX : lister->filter.min_ticks);
	listing->ground = NULL;
}

static void finish_thread(struct stack_pass *pass, struct stack *stack)
{
	((struct lister *)pass)->too_deep |= stack->too_deep;
	if (stack->user)
		((struct listing *)stack->user)->stack = NULL;
}

static bool has_outer_frame_of(GHashTable *outer_frames, GHashTable *functions)
{
	GHashTableIter chains;

	g_hash_table_iter_init(&chains, outer_frames);
	for (GArray *frames; functions && g_hash_table_iter_next(&chains, NULL, (void **)&frames);)
		for (size_t i = 0; i < frames->len; i++)
			if (g_hash_table_contains(functions, g_array_index(frames, struct frame, i).function))
				return true;
	return false;
}

/* If a chosen function turns out to have called what was passed over, all starts anew, with nested reads. */
static bool end_read(struct stack_pass *pass)
{
	struct lister *lister = (struct lister *)pass;
	bool anew = !pass->nested && has_outer_frame_of(pass->outer_frames, lister->filter.functions);
	bool last = !anew && (lister->rehearsed || !lister->batches);

	lister->outlet.outer_frames = pass->outer_frames;
	end_batch(lister, last);
	if (anew)
		g_queue_clear_full(&lister->late_outcomes, g_free);
	pass->nested |= anew;
	lister->rehearsed = !anew;
	lister->grounds = lister->batches = 0;
	return !last;
}

bool calls_list(Workers *workers, const struct selection *selection, const struct call_filter *filter,
		call_sink *sink, void *context)
{
	g_autoptr(GPtrArray) listings = g_ptr_array_new_with_free_func(listing_free);
	g_autoptr(GHashTable) outer_outcomes =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	struct lister lister = {
		.pass = { .open = open_frame,
			  .close = close_frame,
			  .span = begin_span,
			  .span_end = end_span,
			  .finish = finish_thread,
			  .open_ground = open_ground,
			  .close_ground = close_ground,
			  .again = end_read,
			  .look_back = filter->look_back },
		.filter = *filter,
		.outlet = { .store = &lister.store,
			    .filter = filter,
			    .outer_outcomes = outer_outcomes,
			    .sink = sink,
			    .context = context },
		.listings = listings,
	};

	call_store_init(&lister.store);
	stacks_run(workers, selection, &lister.pass);
	call_store_destroy(&lister.store);
	g_queue_clear_full(&lister.late_outcomes, g_free);
	return !lister.too_deep;
}
