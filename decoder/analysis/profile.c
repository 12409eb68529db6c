/*
 * A function's total counts once under recursion, and so does that of a frame found only by a return, which
 * takes in all that its stack has done so far. For both, each thread keeps a share of the total: a frame
 * notes the share when it opens, and when it closes replaces whatever was added meanwhile.
 */
#include "decoder/analysis/profile.h"

struct share {
	uint64_t era; /* in which `ticks` were added */
	uint64_t ticks;
};

/* stack->user */
struct account {
	uint64_t era; /* a new one, unique among threads, begins with each root frame */
	GHashTable *shares; /* by frame_index() */
};

/* One cache line. The share that was used last is kept in it, and put back when another is needed. */
struct tally {
	uint64_t calls, insns, self_ticks, total_ticks, idle_ticks;
	struct share share;
	struct share *home;
};

struct profiler {
	struct stack_pass pass; /* first, so that a pass is its profiler */
	struct tally *tallies; /* by frame_index() */
	size_t tally_room;
	GPtrArray *functions; /* likewise; NULL for markers, and for those without frames */
	uint64_t eras;
};

static void make_room(struct profiler *profiler, size_t room)
{
	struct tally *tallies = g_aligned_alloc0(room, sizeof(*tallies), sizeof(*tallies));

	for (size_t i = 0; i < profiler->tally_room; i++)
		tallies[i] = profiler->tallies[i];
	g_aligned_free(profiler->tallies);
	profiler->tallies = tallies;
	profiler->tally_room = room;
	g_ptr_array_set_size(profiler->functions, (int)room);
}

static void put_share_back(struct tally *tally)
{
	if (tally->home)
		*tally->home = tally->share;
	tally->home = NULL;
	tally->share.era = 0;
}

static G_GNUC_NO_INLINE struct tally *take_up_share(struct profiler *profiler, const struct account *account,
						    const struct frame *frame)
{
	size_t index = frame_index(frame);
	struct share *share = g_hash_table_lookup(account->shares, GSIZE_TO_POINTER(index));

	if (index >= profiler->tally_room)
		make_room(profiler, 2 * index);
	if (!share) {
		g_hash_table_insert(account->shares, GSIZE_TO_POINTER(index),
				    share = g_new0(struct share, 1));
		profiler->functions->pdata[index] = (void *)frame->function;
	}

	struct tally *tally = &profiler->tallies[index];

	put_share_back(tally);
	tally->home = share;
	tally->share = (struct share){ account->era, share->era == account->era ? share->ticks : 0 };
	return tally;
}

static inline struct tally *tally_of(struct stack_pass *pass, const struct stack *stack,
				     const struct frame *frame)
{
	struct profiler *profiler = (struct profiler *)pass;
	const struct account *account = stack->user;
	size_t index = frame_index(frame);

	if (G_LIKELY(index < profiler->tally_room && profiler->tallies[index].share.era == account->era))
		return &profiler->tallies[index];
	return take_up_share(profiler, account, frame);
}

static G_GNUC_NO_INLINE void begin_era(struct profiler *profiler, struct stack *stack)
{
	struct account *account = stack->user = stack->user ?: g_new0(struct account, 1);

	account->shares = account->shares ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
	account->era = ++profiler->eras;
}

static void close_account(struct stack_pass *pass, struct stack *stack)
{
	struct tally *tallies = ((struct profiler *)pass)->tallies;
	g_autofree struct account *account = stack->user;
	GHashTableIter shares;

	if (!account)
		return;
	g_hash_table_iter_init(&shares, account->shares);
	for (void *index, *share; g_hash_table_iter_next(&shares, &index, &share);)
		if (tallies[GPOINTER_TO_SIZE(index)].home == share)
			put_share_back(&tallies[GPOINTER_TO_SIZE(index)]);
	g_hash_table_unref(account->shares);
}

static void open_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	if (G_UNLIKELY(frame->root || !stack->user))
		begin_era((struct profiler *)pass, stack);

	struct tally *tally = tally_of(pass, stack, frame);

	frame->user.number = frame->outer ? 0 : tally->share.ticks;
	tally->calls += !(frame->inferred | frame->continued);
}

static void close_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct tally *tally = tally_of(pass, stack, frame);
	uint64_t share_ticks = frame->user.number + frame->total_ticks;

	tally->insns += frame->self_insns;
	tally->self_ticks += frame->self_ticks;
	if (stack->thread->idle)
		tally->idle_ticks += frame->self_ticks;
	tally->total_ticks += share_ticks - tally->share.ticks;
	tally->share.ticks = share_ticks;
}

GArray *profile_measure(Workers *workers, const struct selection *selection, uint64_t look_back)
{
	g_autoptr(GPtrArray) functions = g_ptr_array_new();
	struct profiler profiler = {
		.pass = { .open = open_frame,
			  .close = close_frame,
			  .finish = close_account,
			  .look_back = look_back },
		.functions = functions,
	};
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct profile_entry));

	make_room(&profiler, FRAME_KINDS);
	stacks_run(workers, selection, &profiler.pass);
	for (size_t i = 0; i < profiler.tally_room; i++) {
		const struct tally *tally = &profiler.tallies[i];
		struct profile_entry entry = { functions->pdata[i], i < FRAME_KINDS ? i : FRAME_FUNCTION,
					       tally->calls,	    tally->insns,
					       tally->self_ticks,   tally->total_ticks,
					       tally->idle_ticks };

		if (entry.function || entry.calls || entry.total_ticks || entry.insns)
			g_array_append_val(entries, entry);
	}
	g_aligned_free(profiler.tallies);
	return entries;
}
