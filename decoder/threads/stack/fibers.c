#include "decoder/threads/stack/fibers.h"

/* A fiber that ends never says so: the oldest are forgotten. */
#define MAX_FIBERS 256
#define FIBER_MAX_FRAMES 4096
/* How many frames a scheduler may have on top of the one that resumes. */
#define SCHEDULER_FRAMES 16

struct fiber {
	struct chain chain;
	uint32_t count;
	struct frame frames[];
};

static void fiber_free(struct strand *strand, struct fiber *fiber)
{
	strand->ledger->frames -= fiber->count;
	g_free(fiber);
}

void fibers_clear(struct strand *strand)
{
	while (strand->fibers.length)
		fiber_free(strand, g_queue_pop_head(&strand->fibers));
}

static void add_fiber(struct strand *strand, const struct chain *chain, const struct frame *frames,
		      uint32_t count)
{
	struct fiber *fiber = g_malloc(sizeof(*fiber) + count * sizeof(*frames));

	*fiber = (struct fiber){ *chain, count };
	memcpy(fiber->frames, frames, count * sizeof(*frames));
	strand->ledger->frames += count;
	g_queue_push_tail(&strand->fibers, fiber);
}

void fibers_copy(struct strand *strand, const struct strand *original)
{
	for (const GList *link = original->fibers.head; link; link = link->next) {
		const struct fiber *fiber = link->data;
		struct chain chain = fiber->chain;
		g_autoptr(GArray) frames = ledger_frames(strand->ledger, &chain, fiber->frames, fiber->count);

		add_fiber(strand, &chain, (const struct frame *)frames->data, frames->len);
	}
}

void fibers_suspend(struct strand *strand)
{
	uint32_t count = strand->stack.count;

	if (strand_top(strand) && count - strand->chain.floor <= FIBER_MAX_FRAMES &&
	    strand->ledger->frames + count <= STACKS_MAX_FRAMES)
		add_fiber(strand, &strand->chain, strand->stack.frames, count);
	if (strand->fibers.length > MAX_FIBERS)
		fiber_free(strand, g_queue_pop_head(&strand->fibers));
	strand_cut(strand, END_SUSPENDED);
}

/* How many frames are left once the fiber has returned to `ip`; 0 if it is not waiting to. */
static uint32_t frames_left(const struct fiber *fiber, uint64_t ip)
{
	for (uint32_t i = fiber->count - 1; i > fiber->chain.floor && fiber->count - i <= SCHEDULER_FRAMES;
	     i--)
		if (fiber->frames[i].return_ip == ip)
			return i;
	return 0;
}

static bool look_alike(const struct fiber *a, const struct fiber *b, uint64_t ip)
{
	uint32_t count = frames_left(a, ip) - a->chain.floor;

	if (frames_left(b, ip) - b->chain.floor != count)
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (a->frames[a->chain.floor + i].function != b->frames[b->chain.floor + i].function)
			return false;
	return true;
}

static void take_up(struct strand *strand, GList *link, uint64_t ip, bool guessed)
{
	struct fiber *fiber = link->data;
	uint32_t count = frames_left(fiber, ip);

	g_queue_delete_link(&strand->fibers, link);
	fibers_suspend(strand);
	for (uint32_t i = 0; guessed && i < count; i++)
		fiber->frames[i].inferred = true;
	strand_restore(strand, &fiber->chain, fiber->frames, count);
	fiber_free(strand, fiber);
}

bool fibers_resume(struct strand *strand, const struct arrival *to)
{
	GList *oldest = NULL;
	bool several = false, alike = true;

	for (GList *link = strand->fibers.head; link && alike; link = link->next) {
		if (!frames_left(link->data, to->ip))
			continue;
		several = oldest;
		oldest = oldest ?: link;
		alike = look_alike(oldest->data, link->data, to->ip);
	}
	if (!oldest)
		return false;
	strand->has_fibers = true;
	if (alike) {
		take_up(strand, oldest, to->ip, several);
	} else {
		fibers_suspend(strand);
		strand_push(strand, frame_inferred(strand, to));
	}
	return true;
}
