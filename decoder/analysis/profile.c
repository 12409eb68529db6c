#include "decoder/analysis/profile.h"

#define RECENT_BITS 16

/*
 * A function's total is that of its outermost frames. But a frame that is found only by a return takes in all
 * that its stack has done so far, perhaps in the same function. So each stack keeps what it has added to each
 * total: in the tally while it is the last to have done so, and otherwise in its own table.
 */
struct tally {
	uint64_t calls, insns, self_ticks, total_ticks, idle_ticks;
	uint32_t level; /* of its outermost frame on the present stack, if the frame there is its own */
	uint32_t account; /* that `added_ticks` belongs to */
	uint64_t added_ticks;
	const struct function *function;
};

struct profiler {
	struct stack_pass pass; /* first, so that a pass is its profiler */
	/* struct tally: the markers' by kind, then the functions' in the order of first use, which keeps hot
	 * ones together */
	GArray *tallies;
	GHashTable *places; /* in `tallies`, by function */
	uint32_t *recent_places; /* a cache of that table */
	GHashTable *accounts; /* by number: a table from place to ticks, while the stack may find callers */
	uint32_t account_count;
	const struct stack *present;
};

static struct tally *tally_at(const struct profiler *profiler, size_t place)
{
	return &g_array_index(profiler->tallies, struct tally, place);
}

static __attribute__((noinline)) uint32_t find_place(struct profiler *profiler,
						     const struct function *function)
{
	uint32_t place = GPOINTER_TO_UINT(g_hash_table_lookup(profiler->places, function));

	if (!place) {
		place = profiler->tallies->len;
		g_array_append_vals(profiler->tallies, &(struct tally){ .function = function }, 1);
		g_hash_table_insert(profiler->places, (void *)function, GUINT_TO_POINTER(place));
	}
	return place;
}

static uint32_t tally_place(struct profiler *profiler, const struct frame *frame)
{
	uint32_t *recent = &profiler->recent_places[(uintptr_t)frame->function * 0x9e3779b97f4a7c15 >>
						    (64 - RECENT_BITS)];

	if (G_UNLIKELY(!frame->function))
		return frame->kind;
	if (G_UNLIKELY(tally_at(profiler, *recent)->function != frame->function))
		*recent = find_place(profiler, frame->function);
	return *recent;
}

/* A frame's user slot holds its tally's place, doubled, plus one if it is its function's outermost frame. */
static struct tally *tally_of(const struct profiler *profiler, const struct frame *frame)
{
	return tally_at(profiler, frame->user.number / 2);
}

static bool is_outermost(const struct frame *frame)
{
	return frame->user.number & 1;
}

static void close_account(struct stack_pass *pass, struct stack *stack)
{
	struct profiler *profiler = (struct profiler *)pass;

	g_hash_table_remove(profiler->accounts, stack->user);
	stack->user = NULL;
	profiler->present = NULL;
}

static void open_account(struct profiler *profiler, struct stack *stack, const struct frame *root)
{
	close_account(&profiler->pass, stack);
	if (!root->inferred && root->return_ip == 0)
		return;
	stack->user = GUINT_TO_POINTER(++profiler->account_count);
	g_hash_table_insert(profiler->accounts, stack->user, g_hash_table_new(NULL, NULL));
}

static __attribute__((noinline)) void change_account(struct profiler *profiler, struct tally *tally,
						     uint32_t account)
{
	GHashTable *table = g_hash_table_lookup(profiler->accounts, GUINT_TO_POINTER(tally->account));
	void *key = GSIZE_TO_POINTER(tally - (struct tally *)profiler->tallies->data);

	if (table && tally->added_ticks)
		g_hash_table_insert(table, key,
				    GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(table, key)) +
						     tally->added_ticks));
	tally->account = account;
	tally->added_ticks = 0;
}

static void take_back(struct profiler *profiler, const struct stack *stack, const struct frame *frame)
{
	GHashTable *table = g_hash_table_lookup(profiler->accounts, stack->user);
	struct tally *tally = tally_of(profiler, frame);
	void *ticks;

	change_account(profiler, tally, 0);
	if (table &&
	    g_hash_table_steal_extended(table, GSIZE_TO_POINTER(frame->user.number / 2), NULL, &ticks))
		tally->total_ticks -= GPOINTER_TO_SIZE(ticks);
}

static __attribute__((noinline)) void open_outermost(struct profiler *profiler, struct stack *stack,
						     const struct frame *frame)
{
	if (frame->root)
		open_account(profiler, stack, frame);
	if (frame->outer)
		take_back(profiler, stack, frame);
}

static void open_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct profiler *profiler = (struct profiler *)pass;
	uint32_t level = stack->count - 1;
	uint64_t place = tally_place(profiler, frame);
	struct tally *tally = tally_at(profiler, place);
	bool recursive =
		(tally->level < level) & (stack->frames[MIN(tally->level, level)].user.number / 2 == place);

	frame->user.number = 2 * place + !recursive;
	tally->level = recursive ? tally->level : level;
	tally->calls += !frame->inferred && !frame->continued;
	if (G_UNLIKELY(level == 0))
		open_outermost(profiler, stack, frame);
}

static void close_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct profiler *profiler = (struct profiler *)pass;
	struct tally *tally = tally_of(profiler, frame);
	uint64_t total_ticks = is_outermost(frame) ? frame->total_ticks : 0;

	if (G_UNLIKELY(tally->account != GPOINTER_TO_UINT(stack->user)))
		change_account(profiler, tally, GPOINTER_TO_UINT(stack->user));
	tally->insns += frame->self_insns;
	tally->self_ticks += frame->self_ticks;
	tally->idle_ticks += stack->thread->idle ? frame->self_ticks : 0;
	tally->total_ticks += total_ticks;
	tally->added_ticks += total_ticks;
}

static void take_up_stack(struct stack_pass *pass, struct stack *stack,
			  const struct merged_span *span G_GNUC_UNUSED)
{
	struct profiler *profiler = (struct profiler *)pass;

	if (!stack || stack == profiler->present)
		return;
	profiler->present = stack;
	for (uint32_t level = 0; level < stack->count; level++)
		if (is_outermost(&stack->frames[level]))
			tally_of(profiler, &stack->frames[level])->level = level;
}

GArray *profile_measure(Workers *workers, const struct selection *selection, uint64_t look_back)
{
	g_autoptr(GArray) tallies =
		g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct tally)), FRAME_KINDS);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	g_autofree uint32_t *recent_places = g_new0(uint32_t, 1U << RECENT_BITS);
	g_autoptr(GHashTable) accounts =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	struct profiler profiler = {
		.pass = { .open = open_frame,
			  .close = close_frame,
			  .span = take_up_stack,
			  .finish = close_account,
			  .look_back = look_back },
		.tallies = tallies,
		.places = places,
		.recent_places = recent_places,
		.accounts = accounts,
	};
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct profile_entry));

	stacks_run(workers, selection, &profiler.pass);
	for (size_t i = 0; i < tallies->len; i++) {
		const struct tally *tally = &g_array_index(tallies, struct tally, i);
		struct profile_entry entry = { tally->function,	  tally->function ? FRAME_FUNCTION : i,
					       tally->calls,	  tally->insns,
					       tally->self_ticks, tally->total_ticks,
					       tally->idle_ticks };

		if (entry.function || entry.calls || entry.total_ticks || entry.insns)
			g_array_append_val(entries, entry);
	}
	return entries;
}
