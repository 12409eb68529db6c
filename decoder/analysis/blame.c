#include "decoder/analysis/blame.h"

#include "bundle/search.h"

struct inquiry {
	Workers *workers;
	uint64_t look_back;
	GArray *blames;
};

static void blame_clear(void *data)
{
	struct blame *blame = data;

	g_clear_pointer(&blame->waiter.frames, g_array_unref);
	g_clear_pointer(&blame->waker.frames, g_array_unref);
	callees_free(blame->meanwhile.callees);
}

/* What lies inside `last` is the scheduler's own work, and the recorder's hook. */
static struct snapshot snapshot_down_to(const struct inquiry *inquiry, const struct thread *thread,
					uint64_t tsc, const char *last)
{
	struct selection selection = { .to_tsc = tsc, .thread = thread };
	g_autoptr(GArray) snapshots = stacks_at(inquiry->workers, &selection, tsc, inquiry->look_back);

	if (!snapshots->len)
		return (struct snapshot){ .thread = thread,
					  .tsc = tsc,
					  .frames = g_array_new(FALSE, FALSE, sizeof(struct frame)) };

	struct snapshot snapshot = g_array_index(snapshots, struct snapshot, 0);

	g_array_ref(snapshot.frames);
	for (size_t count = snapshot.frames->len; count && snapshot_frame(&snapshot, count - 1)->kernel;
	     count--)
		if (strcmp(frame_name(snapshot_frame(&snapshot, count - 1)), last) == 0) {
			g_array_set_size(snapshot.frames, count);
			snapshot.ip = 0;
			break;
		}
	return snapshot;
}

static void find_waiter(const struct inquiry *inquiry, struct blame *blame)
{
	for (size_t i = 0; i < inquiry->blames->len; i++) {
		const struct blame *other = &g_array_index(inquiry->blames, struct blame, i);

		if (other->wait.thread == blame->wait.thread &&
		    other->wait.left_tsc == blame->wait.left_tsc) {
			blame->same_wait = true;
			blame->waiter = other->waiter;
			g_array_ref(blame->waiter.frames);
			return;
		}
	}
	blame->waiter = snapshot_down_to(inquiry, blame->wait.thread, blame->wait.left_tsc, "__schedule");
}

/* How many frames there are up to the innermost marker, which is included. */
static size_t frames_to_marker(const struct snapshot *snapshot)
{
	size_t count = snapshot->frames->len;

	while (count && snapshot_frame(snapshot, count - 1)->kind == FRAME_FUNCTION)
		count--;
	return count;
}

/* A record says "interrupt" also of the soft interrupts that a thread runs as it sends, or leaves to
 * ksoftirqd. */
static enum waker_kind waker_kind_of(const Trace *trace, const struct blame *blame)
{
	const struct thread *waker = blame->wait.waker;
	size_t count = frames_to_marker(&blame->waker);
	bool in_system_call = count && snapshot_frame(&blame->waker, count - 1)->kind == FRAME_SYSCALL;
	bool in_ksoftirqd =
		(!count || !trace->manifest->traces_kernel) &&
		g_str_has_prefix(thread_identity(waker, blame->wait.wake_tsc)->comm, "ksoftirqd/");

	if (!blame->wait.in_interrupt && !waker->idle)
		return WAKER_THREAD;
	if (!in_system_call && !in_ksoftirqd)
		return WAKER_INTERRUPT;
	return trace->manifest->traces_kernel ? WAKER_THREAD : WAKER_LIKELY_THREAD;
}

static void find_waker(const struct inquiry *inquiry, struct blame *blame)
{
	const struct wait *wait = &blame->wait;

	if (!wait->woken || !wait->waker)
		return;
	blame->waker = snapshot_down_to(inquiry, wait->waker, wait->wake_tsc, "try_to_wake_up");
	blame->waker_kind = waker_kind_of(workers_trace(inquiry->workers), blame);
	if (blame->waker_kind == WAKER_INTERRUPT)
		g_array_remove_range(blame->waker.frames, 0, MAX(frames_to_marker(&blame->waker), 1) - 1);
	else
		blame->meanwhile = account_measure(inquiry->workers, wait->waker, wait->left_tsc,
						   wait->ready_tsc, inquiry->look_back);
}

static int holder_compare(const void *a, const void *b)
{
	const struct holder *x = a, *y = b;

	return COMPARE(y->ticks, x->ticks)
		       ?: (x->thread && y->thread ? thread_compare(x->thread, y->thread)
						  : !x->thread - !y->thread);
}

/* Returns struct holder, the longest first. */
static GArray *list_holders(const Trace *trace, const struct wait *wait)
{
	g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(struct slice));
	GArray *holders = g_array_new(FALSE, TRUE, sizeof(struct holder));

	schedule_slices(trace->schedule, wait->lane, wait->ready_tsc, wait->back_tsc, slices);
	for (size_t i = 0; i < slices->len; i++) {
		const struct slice *slice = &g_array_index(slices, struct slice, i);
		uint64_t from_tsc = MAX(slice->start_tsc, wait->ready_tsc),
			 to_tsc = MIN(i + 1 < slices->len ? slice[1].start_tsc : UINT64_MAX, wait->back_tsc);
		size_t index = slice->thread ? slice->thread->index + 1 : 0;

		if (from_tsc >= to_tsc || slice->thread == wait->thread)
			continue;
		g_array_set_size(holders, MAX(holders->len, index + 1));
		g_array_index(holders, struct holder, index).thread = slice->thread;
		g_array_index(holders, struct holder, index).ticks += to_tsc - from_tsc;
	}
	g_array_sort(holders, holder_compare);
	return holders;
}

static void find_holders(const struct inquiry *inquiry, struct blame *blame)
{
	const struct wait *wait = &blame->wait;
	g_autoptr(GArray) holders = list_holders(workers_trace(inquiry->workers), wait);

	for (size_t i = 0; i < MIN(holders->len, BLAME_HOLDERS); i++)
		blame->holders[i] = g_array_index(holders, struct holder, i);
	if (blame->holders[0].thread && !blame->holders[0].thread->idle)
		blame->meanwhile = account_measure(inquiry->workers, blame->holders[0].thread,
						   wait->ready_tsc, wait->back_tsc, inquiry->look_back);
}

/* The longest of an account's waits, of either kind, after the first `taken[part]` of each. */
static struct blame next_longest(const struct account *account, size_t taken[TIME_PARTS])
{
	struct wait blocked = {}, runnable = {};

	if (taken[PART_BLOCKED] < ACCOUNT_WAITS)
		blocked = account->blocked.longest[taken[PART_BLOCKED]];
	if (taken[PART_RUNNABLE] < ACCOUNT_WAITS)
		runnable = account->runnable.longest[taken[PART_RUNNABLE]];

	struct blame blame = { .part = PART_BLOCKED, .wait = blocked, .wait_count = account->blocked.count };

	if (wait_ticks(&runnable, PART_RUNNABLE) > wait_ticks(&blocked, PART_BLOCKED))
		blame = (struct blame){ .part = PART_RUNNABLE,
					.wait = runnable,
					.wait_count = account->runnable.count };
	taken[blame.part]++;
	return blame;
}

/* A waker's own waits are to blame if they took a quarter of the time. */
static void follow_chain(const struct inquiry *inquiry, struct blame blame)
{
	for (unsigned int depth = 0; depth < BLAME_MAX_DEPTH; depth++) {
		blame.depth = depth;
		find_waiter(inquiry, &blame);
		(blame.part == PART_BLOCKED ? find_waker : find_holders)(inquiry, &blame);
		g_array_append_val(inquiry->blames, blame);

		struct account meanwhile = blame.meanwhile;

		if (blame.part != PART_BLOCKED || !meanwhile.thread)
			return;
		blame = next_longest(&meanwhile, (size_t[TIME_PARTS]){});
		if (meanwhile.parts.ns[blame.part] <= time_parts_sum(&meanwhile.parts) / 4)
			return;
	}
}

GArray *blame_waits(Workers *workers, const struct account *account, uint64_t least_ticks, uint64_t look_back)
{
	struct inquiry inquiry = { workers, look_back, g_array_new(FALSE, FALSE, sizeof(struct blame)) };
	size_t taken[TIME_PARTS] = {};
	uint64_t least_ns = timebase_duration_ns(&workers_trace(workers)->timebase, least_ticks);

	g_array_set_clear_func(inquiry.blames, blame_clear);
	for (size_t i = 0; i < ACCOUNT_WAITS; i++) {
		struct blame blame = next_longest(account, taken);
		uint64_t ticks = wait_ticks(&blame.wait, blame.part);
		/* The longest of many short waits stands for them all. */
		bool stands_for_all = taken[blame.part] == 1 && account->parts.ns[blame.part] >= least_ns;

		if (ticks && (ticks >= least_ticks || stands_for_all))
			follow_chain(&inquiry, blame);
	}
	return inquiry.blames;
}
