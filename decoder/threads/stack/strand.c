#include "decoder/threads/stack/strand.h"

#define FIRST_ROOM 16
/* A stack below this is never the one to be cut. */
#define SHALLOW_FRAMES 4096

GHashTable *outer_frames_new(void)
{
	return frame_table_new(g_free, (GDestroyNotify)g_array_unref);
}

struct strand *strand_new(struct ledger *ledger, const struct thread *thread)
{
	struct strand *strand = g_new(struct strand, 1);

	*strand = (struct strand){ .stack.thread = thread, .ledger = ledger, .adrift = true };
	return strand;
}

void strand_free(struct strand *strand)
{
	strand->ledger->frames -= strand->room;
	g_clear_pointer(&strand->interrupted_calls, g_array_unref);
	g_clear_pointer(&strand->setjmps, g_array_unref);
	g_free(strand->stack.frames);
	g_free(strand);
}

struct id strand_id(const struct strand *strand)
{
	const struct stack *stack = &strand->stack;

	if (stack->insn > stack->span->first_insn)
		return id_of_insn(stack->flow, stack->insn - 1);
	return id_of_event(strand->ledger->trace, stack->flow, stack->span);
}

static void reserve(struct strand *strand, uint32_t count)
{
	uint32_t room = strand->room ?: FIRST_ROOM;

	while (room < count)
		room *= 2;
	strand->ledger->frames += room - strand->room;
	strand->room = room;
	strand->stack.frames = g_renew(struct frame, strand->stack.frames, room);
}

/* Opens, on top of the stack, a frame that was entered before now. */
static void reopen(struct strand *strand, bool continued)
{
	struct stack *stack = &strand->stack;
	struct frame *frame = &stack->frames[stack->count];

	frame->depth = strand->chain.depth + (int32_t)stack->count;
	frame->root = stack->count++ == 0;
	frame->continued = continued;
	frame->outer = false;
	frame->start_tsc = stack->tsc;
	frame->total_insns = -stack->insns;
	frame->total_ticks = -stack->ticks;
	frame->self_insns = frame->self_ticks = frame->user.number = 0;
	frame->user.pointer = NULL;
	if (strand->open)
		strand->open(strand->ledger->pass, stack, frame);
}

static void open_ground(struct strand *strand, bool continued)
{
	struct stack_pass *pass = strand->ledger->pass;
	struct stack *stack = &strand->stack;

	strand->chain.start_tsc = stack->tsc;
	strand->ground = (struct frame){ .id = strand->chain.id,
					 .depth = strand->chain.depth - 1,
					 .inferred = true,
					 .continued = continued,
					 .start_tsc = stack->tsc,
					 .total_insns = -stack->insns,
					 .total_ticks = -stack->ticks };
	if (strand->shown && strand->chain.started && pass->open_ground)
		pass->open_ground(pass, stack, &strand->ground);
}

static void close_ground(struct strand *strand, enum frame_end end)
{
	struct stack_pass *pass = strand->ledger->pass;

	if (!strand->shown || !strand->chain.started || !pass->close_ground)
		return;
	frame_finish(&strand->ground, &strand->stack, end);
	pass->close_ground(pass, &strand->stack, &strand->ground);
}

static void reopen_all(struct strand *strand, uint32_t count)
{
	strand->stack.count = 0;
	open_ground(strand, true);
	strand->next_is_root = count == 0;
	while (strand->stack.count < count)
		reopen(strand, true);
}

void chain_add_callers(struct chain *chain, GHashTable *outer_frames, GArray *frames)
{
	const GArray *outer =
		outer_frames && chain->started ? g_hash_table_lookup(outer_frames, &chain->id) : NULL;
	uint32_t found = -chain->depth, count = frames->len;

	chain->floor = outer && outer->len > found ? outer->len - found : 0;
	chain->depth = 0;
	g_array_set_size(frames, chain->floor + count);
	for (uint32_t i = frames->len; i--;) {
		struct frame *frame = &g_array_index(frames, struct frame, i);

		if (i >= chain->floor) {
			*frame = *(frame - chain->floor);
		} else {
			*frame = g_array_index(outer, struct frame, outer->len - 1 - i);
			frame->call_tsc = frame->start_tsc = chain->first_tsc;
		}
		frame->depth = (int32_t)i;
	}
}

GArray *ledger_frames(const struct ledger *ledger, struct chain *chain, const struct frame *frames,
		      uint32_t count)
{
	GArray *copy = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(*frames)), frames, count);

	if (!ledger->scouting)
		chain_add_callers(chain, ledger->outer_frames, copy);
	return copy;
}

/* Fills the stack without opening anything. Returns the number of frames. */
static uint32_t lay_frames(struct strand *strand, const struct frame *frames, uint32_t count)
{
	g_autoptr(GArray) all = ledger_frames(strand->ledger, &strand->chain, frames, count);

	reserve(strand, all->len + 1);
	for (uint32_t i = 0; i < all->len; i++)
		strand->stack.frames[i] = g_array_index(all, struct frame, i);
	return all->len;
}

struct strand *strand_copy(struct ledger *ledger, const struct strand *original)
{
	struct strand *strand = g_memdup2(original, sizeof(*original));

	strand->ledger = ledger;
	strand->room = 0;
	strand->retiring = false;
	strand->interrupted_calls =
		strand->interrupted_calls ? g_array_copy(strand->interrupted_calls) : NULL;
	strand->setjmps = strand->setjmps ? g_array_copy(strand->setjmps) : NULL;
	g_queue_init(&strand->fibers);
	strand->stack.frames = NULL;
	strand->stack.count = lay_frames(strand, original->stack.frames, original->stack.count);
	return strand;
}

static void start_chain(struct strand *strand)
{
	strand->chain =
		(struct chain){ .started = true, .id = strand_id(strand), .first_tsc = strand->stack.tsc };
	open_ground(strand, false);

	uint32_t count = strand->ledger->outer_frames ? lay_frames(strand, NULL, 0) : 0;

	strand->next_is_root = count == 0;
	while (strand->stack.count < count)
		reopen(strand, false);
}

void strand_grow(struct strand *strand)
{
	if (strand->room < SHALLOW_FRAMES ||
	    strand->ledger->frames + strand->room <= STACKS_MAX_FRAMES + STACKS_MAX_FRAMES / 4) {
		reserve(strand, strand->room + 1);
		return;
	}

	struct frame top = strand->stack.frames[strand->stack.count - 1];

	strand->stack.too_deep = true;
	strand_cut(strand, END_GAP);
	strand_push(strand, (struct frame){ .function = top.function,
					    .kind = top.kind,
					    .kernel = top.kernel,
					    .inferred = true,
					    .id = top.id });
}

void strand_push(struct strand *strand, struct frame frame)
{
	if (!strand->chain.started)
		start_chain(strand);

	struct frame *next = strand_next(strand);

	*next = frame;
	next->end = END_OPEN;
	next->root = strand->next_is_root;
	strand->next_is_root = false;
	strand_open(strand, next);
}

static void remember_outer(struct strand *strand, const struct frame *frame)
{
	GHashTable *table = strand->ledger->outer_frames;
	GArray *outer = g_hash_table_lookup(table, &strand->chain.id);

	if (!outer) {
		outer = g_array_new(FALSE, FALSE, sizeof(struct frame));
		g_hash_table_insert(table, g_memdup2(&strand->chain.id, sizeof(struct id)), outer);
	}
	g_array_append_vals(outer, frame, 1);
}

/* Without scouting, the frame takes in what the chain has used so far. */
static void open_outer(struct strand *strand, struct frame frame)
{
	struct stack *stack = &strand->stack;
	struct chain *chain = &strand->chain;

	frame.outer = true;
	frame.depth = --chain->depth;
	frame.call_tsc = chain->first_tsc;
	frame.start_tsc = chain->start_tsc;
	frame.total_insns = strand->ground.total_insns;
	frame.total_ticks = strand->ground.total_ticks;
	frame.self_insns = strand->ground.self_insns;
	frame.self_ticks = stack->ticks + frame.total_ticks;
	strand->ground.self_insns = 0;
	strand->ground.depth--;
	*strand_next(strand) = frame;
	stack->count++;
	if (strand->open)
		strand->open(strand->ledger->pass, stack, stack->frames);
}

void strand_push_outer(struct strand *strand, struct frame frame)
{
	struct ledger *ledger = strand->ledger;

	frame.inferred = true;
	frame.end = END_OPEN;
	if (strand->chain.floor) {
		strand->chain.floor--;
	} else if (!strand->chain.started || strand->next_is_root ||
		   (ledger->outer_frames && (!ledger->scouting || ledger->frames >= STACKS_MAX_FRAMES))) {
		strand_push(strand, frame);
	} else {
		ledger->frames += ledger->scouting;
		if (ledger->scouting && !ledger->scouted)
			remember_outer(strand, &frame);
		open_outer(strand, frame);
	}
}

void strand_close_from(struct strand *strand, const struct frame *frame, enum frame_end end)
{
	while (strand->stack.count > frame - strand->stack.frames)
		strand_close(strand, end);
}

void strand_cut(struct strand *strand, enum frame_end end)
{
	strand_close_from(strand, strand->stack.frames, end);
	close_ground(strand, end);
	strand->chain = (struct chain){};
	strand->stack.unread = false;
	strand->pending.return_ip = 0;
	g_clear_pointer(&strand->interrupted_calls, g_array_unref);
}

void strand_restore(struct strand *strand, const struct chain *chain, const struct frame *frames,
		    uint32_t count)
{
	strand->chain = *chain;
	reserve(strand, count);
	memcpy(strand->stack.frames, frames, count * sizeof(*frames));
	reopen_all(strand, count);
}

void strand_show(struct strand *strand)
{
	if (strand->shown)
		return;
	strand->shown = true;
	strand->open = strand->ledger->pass->open;
	strand->close = strand->ledger->pass->close;
	reopen_all(strand, strand->stack.count);
}

void strand_hide(struct strand *strand)
{
	uint32_t count = strand->stack.count;

	if (!strand->shown)
		return;
	while (strand->stack.count) {
		struct frame *frame = &strand->stack.frames[strand->stack.count - 1];
		enum frame_end state = frame->end; /* the rules keep a signal's progress in it */

		strand_close(strand, END_OPEN);
		frame->end = state;
	}
	close_ground(strand, END_OPEN);
	strand->stack.count = count;
	strand->shown = false;
	strand->open = strand->close = NULL;
}
