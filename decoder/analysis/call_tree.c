#include "decoder/analysis/call_tree.h"

struct sender {
	struct call_tree *tree;
	struct call_outlet *outlet;
	uint64_t last_tsc;
	uint64_t levels, min_ticks;
};

static void send(const struct sender *sender, const struct stored_call *calls, size_t count)
{
	struct call_outlet *outlet = sender->outlet;
	struct call_group group = { sender->tree->thread, sender->last_tsc, outlet->store, calls, count };

	if (count && !outlet->stopped)
		outlet->stopped = !outlet->sink(outlet->context, &group);
}

/* A stored depth counts from the chain's first frame, and the outermost frame has the ground as its caller.
 */
static inline void put_under(const GArray *outer, struct stored_call *call)
{
	call->depth += (int32_t)outer->len;
	if (!call->caller && call->caller_kind == FRAME_FUNCTION && (uint32_t)call->depth - 1 < outer->len) {
		const struct frame *caller = &g_array_index(outer, struct frame, outer->len - call->depth);

		call->caller = caller->function;
		call->caller_kind = caller->kind;
	}
}

static inline bool passes(const struct sender *sender, const struct stored_call *call)
{
	struct call_outcome outcome = {};

	if (sender->min_ticks)
		call_store_outcome(sender->outlet->store, call->outcome, &outcome);
	return (uint64_t)call->depth < sender->levels && outcome.ticks >= sender->min_ticks;
}

static void send_caller(const struct sender *sender, const struct frame *frame, struct call_outcome outcome)
{
	struct call_store *store = sender->outlet->store;
	uint32_t aside = store->outcomes->len;
	struct stored_call call = {};

	stored_call_begin(&call, call_store_origin(store, frame), frame, &(struct frame){});
	call_store_conclude(store, &call, outcome);
	put_under(sender->tree->outer, &call);
	send(sender, &call, passes(sender, &call));
	g_array_set_size(store->outcomes, aside);
}

/* The callers that no return revealed while the ground was open end with it. */
static void send_callers(const struct sender *sender, const struct stored_call *stored)
{
	const struct call_outlet *outlet = sender->outlet;
	struct listed_call ground;

	call_store_read(outlet->store, stored, &ground);

	const GArray *outer = sender->tree->outer = g_hash_table_lookup(outlet->outer_frames, &ground.id);
	const GArray *found = g_hash_table_lookup(outlet->outer_outcomes, GSIZE_TO_POINTER(stored->serial));
	uint32_t first = -1 - ground.depth, first_unfound = first + (found ? found->len : 0);

	for (uint32_t i = outer && !outlet->filter->functions ? outer->len : 0; i-- > first;) {
		struct frame frame = g_array_index(outer, struct frame, i);
		struct call_outcome outcome = i < first_unfound
						      ? g_array_index(found, struct call_outcome, i - first)
						      : ground.outcome;

		frame.start_tsc = ground.start_tsc;
		frame.continued = ground.continued;
		frame.depth = -1 - (int32_t)i;
		if (i > first_unfound)
			outcome.self_insns = 0;
		send_caller(sender, &frame, outcome);
	}
}

static void send_block(const struct sender sender, struct stored_call *first, size_t count)
{
	struct stored_call *call = first;

	for (; count--; call++) {
		if (sender.tree->outer && !call->ground)
			put_under(sender.tree->outer, call);
		if (G_LIKELY(!call->ground && passes(&sender, call)))
			continue;
		send(&sender, first, call - first);
		first = call + 1;
		if (call->ground)
			send_callers(&sender, call);
	}
	send(&sender, first, call - first);
}

void call_tree_send(struct call_tree *tree, const struct call_pile *pile, struct call_outlet *outlet)
{
	const struct call_filter *filter = outlet->filter;
	struct stored_call *calls;
	struct listed_call last;

	if (!pile->blocks || !call_pile_block(pile, 0, &calls))
		return;
	call_store_read(outlet->store, pile->next - 1, &last);

	struct sender sender = { tree, outlet, last.start_tsc,
				 filter->functions ? UINT64_MAX : filter->levels, filter->min_ticks };

	for (size_t i = 0; i < pile->blocks->len && !outlet->stopped; i++) {
		const char *ahead = pile->blocks->pdata[MIN(i + 1, pile->blocks->len - 1)];
		size_t count = call_pile_block(pile, i, &calls);

		for (size_t at = 0; at < BLOCK_CALLS * sizeof(*calls); at += 64)
			__builtin_prefetch(ahead + at);
		send_block(sender, calls, count);
	}
}
