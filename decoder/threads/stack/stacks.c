#include "decoder/threads/stack/stacks.h"

#include "decoder/threads/heap.h"
#include "decoder/threads/stack/crossing.h"
#include "decoder/threads/stack/fibers.h"
#include "decoder/threads/stack/reach.h"
#include "decoder/threads/stack/replay.h"

/* A thread runs on for a while after its exit. It is forgotten once this many more have exited. */
#define MAX_RETIRING 1024

struct run {
	struct ledger *ledger;
	Workers *workers;
	const struct selection *selection;
	GPtrArray *strands; /* by the thread's index */
	const GPtrArray *prologue; /* likewise, as they were when the selection began; or NULL */
	GQueue retiring;
	GArray *replays; /* a heap of those under way, in an interleaved pass */
	uint64_t spans;
	uint64_t tsc; /* the latest that a stack has come to */
};

static struct strand *first_strand(const struct run *run, const struct thread *thread)
{
	const struct ledger *ledger = run->ledger;
	const struct strand *earlier = run->prologue && thread->index < run->prologue->len
					       ? run->prologue->pdata[thread->index]
					       : NULL;
	struct strand *strand = earlier ? strand_copy(run->ledger, earlier) : strand_new(run->ledger, thread);

	if (earlier)
		fibers_copy(strand, earlier);
	else
		strand->stack.unread = ledger->pass->read_from_tsc >
				       MAX(ledger->trace->manifest->start_tsc, thread->born_tsc);
	return strand;
}

static struct strand *strand_of(struct run *run, const struct thread *thread)
{
	if (thread->index >= run->strands->len)
		g_ptr_array_set_size(run->strands, (int)thread->index + 1);
	if (!run->strands->pdata[thread->index])
		run->strands->pdata[thread->index] = first_strand(run, thread);
	return run->strands->pdata[thread->index];
}

static void discard_strand(void *strand)
{
	if (!strand)
		return;
	fibers_clear(strand);
	strand_free(strand);
}

static void finish_strand(struct run *run, struct strand *strand)
{
	struct stack_pass *pass = run->ledger->pass;
	struct stack *stack = &strand->stack;
	uint64_t end_tsc =
		pass->stop ? run->tsc : MIN(run->selection->to_tsc, run->ledger->trace->manifest->end_tsc);

	if (!strand->retiring)
		stack->tsc = MAX(stack->tsc, MIN(end_tsc, stack->thread->exit_tsc));
	strand_hide(strand);
	if (pass->finish)
		pass->finish(pass, stack);
	run->strands->pdata[stack->thread->index] = NULL;
	discard_strand(strand);
}

static void retire(struct run *run, struct strand *strand)
{
	strand->retiring = true;
	g_queue_push_tail(&run->retiring, strand);
	if (run->retiring.length <= MAX_RETIRING)
		return;

	struct strand *oldest = g_queue_pop_head(&run->retiring);

	if (oldest->replay)
		g_queue_push_tail(&run->retiring, oldest);
	else
		finish_strand(run, oldest);
}

static bool advance(struct run *run, struct replay *replay, uint64_t tsc)
{
	struct strand *strand = replay->strand;
	bool more = replay_until(replay, tsc);

	run->tsc = MAX(run->tsc, strand->stack.tsc);
	if (more)
		return true;
	strand->replay = NULL;
	if (strand->stack.thread->exit_tsc <= strand->stack.tsc && !strand->retiring)
		retire(run, strand);
	return false;
}

static void replay_free(struct run *run, struct replay *replay)
{
	workers_release(run->workers, replay->merged.batch);
	g_aligned_free(replay);
}

/* Brings all the spans under way up to `tsc`, always going on with the one that is furthest behind. */
static void catch_up(struct run *run, uint64_t tsc)
{
	for (struct heap_entry *top; (top = heap_top(run->replays)) && top->time <= tsc;) {
		struct replay *replay = top->item;

		if (advance(run, replay, run->replays->len == 1 ? tsc : top->time)) {
			top->time = replay_next_tsc(replay);
			heap_settle(run->replays);
		} else {
			heap_pop(run->replays);
			replay_free(run, replay);
		}
	}
}

static void take_ownerless(struct run *run, const struct merged_span *merged)
{
	struct stack_pass *pass = run->ledger->pass;

	if (merged->span->end_tsc < run->selection->from_tsc ||
	    merged->span->start_tsc > run->selection->to_tsc ||
	    !selection_has_lane(run->selection, merged->batch->flow.unit.lane))
		return;
	if (pass->span)
		pass->span(pass, NULL, merged);
	if (pass->span_end)
		pass->span_end(pass, NULL, merged);
}

static void take_interleaved(struct run *run, const struct merged_span *merged)
{
	/* Only a wrong schedule puts a thread on two lanes at once. */
	for (struct strand *strand; (strand = strand_of(run, merged->span->thread))->replay;)
		catch_up(run, strand->replay->to_tsc);

	struct strand *strand = strand_of(run, merged->span->thread);
	struct replay *replay = strand->replay = g_aligned_alloc(1, sizeof(*replay), _Alignof(struct replay));
	uint64_t from_tsc = run->selection->from_tsc;

	batch_hold(merged->batch);
	replay_begin(replay, strand, merged, run->selection);
	/* Nobody sees the order of what happens in the look-back. */
	if (merged->span->start_tsc < from_tsc && !advance(run, replay, from_tsc - 1))
		replay_free(run, replay);
	else
		heap_push(run->replays, (struct heap_entry){ replay_next_tsc(replay), run->spans++, replay });
}

static void take_span(struct run *run, const struct merged_span *merged)
{
	struct replay replay;

	catch_up(run, merged->span->start_tsc);
	if (!merged->span->thread) {
		take_ownerless(run, merged);
	} else if (run->ledger->pass->interleaved) {
		take_interleaved(run, merged);
	} else {
		replay_begin(&replay, strand_of(run, merged->span->thread), merged, run->selection);
		advance(run, &replay, UINT64_MAX);
	}
}

static int compare_strands(const void *a, const void *b)
{
	return thread_compare((*(struct strand *const *)a)->stack.thread,
			      (*(struct strand *const *)b)->stack.thread);
}

static void finish_all(struct run *run)
{
	g_autoptr(GPtrArray) strands = g_ptr_array_new();

	for (size_t i = 0; i < run->strands->len; i++)
		if (run->strands->pdata[i])
			g_ptr_array_add(strands, run->strands->pdata[i]);
	g_ptr_array_sort(strands, compare_strands);
	for (size_t i = 0; i < strands->len; i++)
		finish_strand(run, strands->pdata[i]);
}

static struct run run_begin(struct ledger *ledger, Workers *workers, const struct selection *selection)
{
	return (struct run){ .ledger = ledger,
			     .workers = workers,
			     .selection = selection,
			     .strands = g_ptr_array_new(),
			     .replays = heap_new() };
}

/* Returns the strands. */
static GPtrArray *run_end(struct run *run)
{
	g_queue_clear(&run->retiring);
	g_array_unref(run->replays);
	return run->strands;
}

/* A stack needs all that its thread did, so every lane is read whatever is selected. */
static Merge *run_merge(const struct run *run, uint64_t from_tsc, uint64_t to_tsc)
{
	struct selection wanted = *run->selection;

	wanted.from_tsc = from_tsc;
	wanted.to_tsc = to_tsc;
	wanted.lanes = NULL;
	return merge_new(run->workers, &wanted, FORWARDS);
}

static void run_once(struct ledger ledger, Workers *workers, const struct selection *selection,
		     const GPtrArray *prologue)
{
	struct run run = run_begin(&ledger, workers, selection);
	g_autoptr(Merge) merge = run_merge(&run, prologue ? selection->from_tsc : ledger.pass->read_from_tsc,
					   ledger.read_to_tsc);

	run.prologue = prologue;
	for (struct merged_span merged; !ledger.pass->stop && merge_next(merge, &merged);)
		take_span(&run, &merged);
	catch_up(&run, UINT64_MAX);
	finish_all(&run);
	g_ptr_array_unref(run_end(&run));
}

/* The strands after the spans that end before the selection, so that all reads of it share the look-back. */
static GPtrArray *read_prologue(struct ledger *ledger, Workers *workers, const struct selection *selection)
{
	struct run run = run_begin(ledger, workers, selection);

	if (ledger->pass->read_from_tsc < selection->from_tsc) {
		g_autoptr(Merge) merge =
			run_merge(&run, ledger->pass->read_from_tsc, selection->from_tsc - 1);

		for (struct merged_span merged; merge_next(merge, &merged);)
			if (merged.span->end_tsc < selection->from_tsc)
				take_span(&run, &merged);
	}
	g_ptr_array_set_free_func(run.strands, discard_strand);
	return run_end(&run);
}

static void run_repeatedly(struct ledger ledger, Workers *workers, const struct selection *selection)
{
	struct stack_pass *pass = ledger.pass, silent = { .read_from_tsc = pass->read_from_tsc };
	struct ledger scouts = ledger;

	scouts.pass = &silent;
	scouts.scouting = true;

	/* The prologue's frames count apart, so that all reads cut a deep stack at the same place. */
	struct ledger earlier = scouts;
	g_autoptr(GPtrArray) prologue = read_prologue(&earlier, workers, selection);

	if (pass->nested)
		run_once(scouts, workers, selection, prologue);
	do {
		ledger.scouting = !pass->nested;
		run_once(ledger, workers, selection, prologue);
		ledger.scouted = true;
	} while (pass->again && pass->again(pass));
}

void stacks_run(Workers *workers, const struct selection *selection, struct stack_pass *pass)
{
	const Trace *trace = workers_trace(workers);
	g_autoptr(GHashTable) execs = execs_of(trace);
	bool repeats = pass->nested || pass->again;
	g_autoptr(GHashTable) outer_frames = repeats || pass->look_ahead ? outer_frames_new() : NULL;
	g_autoptr(GPtrArray) spare_blocks = g_ptr_array_new_with_free_func(digest_free);

	pass->read_from_tsc = reach_tsc(trace, selection->from_tsc, pass->look_back, BACKWARDS);
	pass->outer_frames = outer_frames;

	struct ledger ledger = { .outlines = workers_own_state(workers),
				 .spare_blocks = spare_blocks,
				 .trace = trace,
				 .pass = pass,
				 .outer_frames = pass->outer_frames,
				 .scouting = pass->look_ahead,
				 .read_to_tsc =
					 reach_tsc(trace, selection->to_tsc, pass->look_ahead, FORWARDS),
				 .execs = execs };

	if (repeats)
		run_repeatedly(ledger, workers, selection);
	else
		run_once(ledger, workers, selection, NULL);
}
