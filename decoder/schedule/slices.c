/* Slices from events. Each switch names both sides, so a missing record shows as a break in the chain. */
#include "decoder/schedule/schedule.h"

#include "bundle/search.h"

/* Every ring file restates the owner, so only a forged bundle makes the search go far. */
#define MAX_PAGES_BACK 4096
#define MAX_PAGES_AHEAD 64
#define NEVER UINT64_MAX

struct chain {
	GArray *slices;
	uint64_t complete_from_tsc; /* no record is missing since then, and none has named the owner; or NEVER
				     */
};

struct place {
	size_t page, event;
};

static const struct schedule_event *event_at(const GArray *page, size_t index)
{
	return &g_array_index(page, struct schedule_event, index);
}

static struct slice *last_slice(const struct chain *chain)
{
	return &g_array_index(chain->slices, struct slice, chain->slices->len - 1);
}

static void add_slice(struct chain *chain, uint64_t tsc, const struct thread *thread, bool switched_in)
{
	struct slice slice = { .start_tsc = MAX(tsc, last_slice(chain)->start_tsc),
			       .thread = thread,
			       .switched_in = switched_in };

	g_array_append_val(chain->slices, slice);
	chain->complete_from_tsc = NEVER;
}

/* A record says that `thread` had the lane up to `tsc`. */
static void confirm_owner(struct chain *chain, const struct thread *thread, uint64_t tsc)
{
	struct slice *last = last_slice(chain);

	if (!thread || last->thread == thread)
		return;
	if (!last->thread) {
		if (last->first_owner)
			last->last_owner = thread;
		if (chain->complete_from_tsc <= tsc)
			add_slice(chain, chain->complete_from_tsc, thread, false);
	} else if (last->thread->heir == thread) {
		/* Two threads trade ids a little before their exec is recorded. */
		if (thread_identity(thread, tsc)->tid == thread->process->pid)
			last->thread = thread;
	} else if (thread->heir != last->thread) {
		last->first_owner = g_steal_pointer(&last->thread);
		last->last_owner = thread;
	}
}

static bool names_owner(const struct schedule_event *event)
{
	return event->kind == RECORD_SWITCH || (event->kind == RECORD_RUNNING && event->to);
}

static void take_event(struct chain *chain, const struct schedule_event *event)
{
	bool inside_loss = chain->complete_from_tsc != NEVER && event->tsc < chain->complete_from_tsc;

	if (event->kind == RECORD_LOSS) {
		uint64_t until_tsc =
			inside_loss ? MAX(chain->complete_from_tsc, event->until_tsc) : event->until_tsc;
		const struct thread *owner = last_slice(chain)->thread;

		add_slice(chain, event->tsc, NULL, false);
		last_slice(chain)->first_owner = owner;
		chain->complete_from_tsc = until_tsc;
	} else if (inside_loss || !names_owner(event)) {
		return;
	} else if (event->kind == RECORD_SWITCH) {
		confirm_owner(chain, event->from, event->tsc);
		add_slice(chain, event->tsc, event->to, true);
	} else {
		confirm_owner(chain, event->to, event->tsc);
		if (!last_slice(chain)->thread)
			add_slice(chain, event->tsc, event->to, false);
	}
}

/* The second record back from `tsc` that names an owner: the kernel may still have been on the stack before.
 */
static struct place find_start(Schedule *schedule, uint32_t lane, uint64_t tsc)
{
	Stream *stream = schedule_stream(schedule, lane);
	size_t last = MIN(stream_find(stream, tsc), stream_count(stream) - 1);
	int wanted = 2;

	for (size_t index = last;; index--) {
		g_autoptr(GArray) page = schedule_page(schedule, lane, index);

		for (size_t i = FIRST_WHERE(e, page->len, event_at(page, e)->tsc >= tsc); i > 0; i--)
			if (names_owner(event_at(page, i - 1)) && --wanted == 0)
				return (struct place){ index, i - 1 };
		if (index == 0 || last - index == MAX_PAGES_BACK)
			return (struct place){ index, 0 };
	}
}

void schedule_slices(Schedule *schedule, uint32_t lane, uint64_t from_tsc, uint64_t to_tsc, GArray *out)
{
	Stream *stream = schedule_stream(schedule, lane);
	struct chain chain = { g_array_append_vals(g_array_set_size(out, 0), &(struct slice){}, 1), NEVER };

	if (!stream_count(stream))
		return;

	struct place place = find_start(schedule, lane, from_tsc);
	size_t end_page = MIN(stream_count(stream), stream_find(stream, to_tsc) + MAX_PAGES_AHEAD);

	if (place.event == 0)
		chain.complete_from_tsc = stream_chunk(stream, place.page)->first_tsc;
	for (; place.page < end_page; place = (struct place){ place.page + 1, 0 }) {
		g_autoptr(GArray) page = schedule_page(schedule, lane, place.page);

		for (size_t i = place.event; i < page->len; i++) {
			take_event(&chain, event_at(page, i));
			if (event_at(page, i)->tsc > to_tsc && names_owner(event_at(page, i)))
				return;
		}
	}
	add_slice(&chain, MIN(stream_chunk(stream, end_page - 1)->last_tsc, NEVER - 1) + 1, NULL, false);
}

size_t slices_find(const GArray *slices, uint64_t tsc)
{
	return FIRST_WHERE(i, slices->len - 1, g_array_index(slices, struct slice, i + 1).start_tsc > tsc);
}
