#include "decoder/analysis/call_tree.h"

/* Few enough to stay in the nearest cache. */
#define GROUP_CALLS 64

struct sender {
	struct call_tree *tree;
	struct call_outlet *outlet;
	uint64_t last_tsc;
	uint64_t levels;
	size_t count;
	struct listed_call calls[GROUP_CALLS];
};

static void flush(struct sender *sender)
{
	struct call_outlet *outlet = sender->outlet;
	struct call_group group = { sender->tree->thread, sender->last_tsc, sender->calls, sender->count };

	if (group.count && !outlet->stopped)
		outlet->stopped = !outlet->sink(outlet->context, &group);
	sender->count = 0;
}

/* Takes the call that was written after the others. Its depth counts from the chain's first frame. */
static inline void offer(struct sender *sender, struct listed_call *call)
{
	const GArray *outer = sender->tree->outer;

	call->depth += outer ? (int32_t)outer->len : 0;
	if (G_UNLIKELY(!call->caller && call->caller_kind == FRAME_FUNCTION) && outer &&
	    (uint32_t)call->depth - 1 < outer->len) {
		const struct frame *caller = &g_array_index(outer, struct frame, outer->len - call->depth);

		call->caller = caller->function;
		call->caller_kind = caller->kind;
	}
	sender->count += (uint64_t)call->depth < sender->levels &&
			 call->outcome.ticks >= sender->outlet->filter->min_ticks;
	if (sender->count == GROUP_CALLS)
		flush(sender);
}

/* The callers that no return revealed while the ground was open end with it. */
static void offer_callers(struct sender *sender, struct listed_call ground, uint64_t serial)
{
	const struct call_outlet *outlet = sender->outlet;
	const GArray *outer = sender->tree->outer = g_hash_table_lookup(outlet->outer_frames, &ground.id);
	const GArray *found = g_hash_table_lookup(outlet->outer_outcomes, GSIZE_TO_POINTER(serial));
	uint32_t first = -1 - ground.depth, first_unfound = first + (found ? found->len : 0);

	for (uint32_t i = outer && !outlet->filter->functions ? outer->len : 0; i-- > first;) {
		const struct frame *frame = &g_array_index(outer, struct frame, i);
		struct listed_call *call = &sender->calls[sender->count];

		*call = ground;
		call->function = frame->function;
		call->kind = frame->kind;
		call->id = frame->id;
		call->kernel = frame->kernel;
		call->depth = -1 - (int32_t)i;
		if (i < first_unfound)
			call->outcome = g_array_index(found, struct call_outcome, i - first);
		else if (i > first_unfound)
			call->outcome.self_insns = 0;
		offer(sender, call);
	}
}

void call_tree_send(struct call_tree *tree, const struct call_pile *pile, struct call_outlet *outlet)
{
	struct sender sender = { .tree = tree,
				 .outlet = outlet,
				 .levels = outlet->filter->functions ? UINT64_MAX : outlet->filter->levels };
	const struct stored_call *stored;

	if (!pile->blocks || !call_pile_block(pile, 0, &stored))
		return;
	call_store_read(outlet->store, pile->next - 1, sender.calls);
	sender.last_tsc = sender.calls->start_tsc;
	for (size_t block = 0; block < pile->blocks->len && !outlet->stopped; block++) {
		const struct stored_call *ahead = pile->blocks->pdata[MIN(block + 1, pile->blocks->len - 1)];

		for (size_t left = call_pile_block(pile, block, &stored); left--; stored++) {
			struct listed_call *call = &sender.calls[sender.count];

			__builtin_prefetch(ahead++);
			call_store_read(outlet->store, stored, call);
			if (G_UNLIKELY(stored->ground))
				offer_callers(&sender, *call, stored->serial);
			else
				offer(&sender, call);
		}
	}
	flush(&sender);
}
