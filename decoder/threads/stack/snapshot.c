#include "decoder/threads/stack/reach.h"
#include "decoder/threads/stack/strand.h"

struct camera {
	const Trace *trace;
	const struct selection *selection; /* as it was asked for */
	uint64_t tsc;
	GArray *snapshots;
};

/* stack->user */
struct exposure {
	struct snapshot snapshot;
	struct chain chain; /* that its frames belong to */
};

static uint64_t insn_ip(const Trace *trace, const struct flow *flow, const struct span *span, uint64_t insn)
{
	uint64_t first = span->first_insn;
	struct path path;

	for (uint32_t i = span->first_step; insn < span->end_insn && i < span->end_step; i++) {
		path_follow(trace->graph, flow->steps[i].key, &path);
		for (uint32_t j = 0; j < path.count; j++) {
			const struct node *node = graph_node(trace->graph, path.nodes[j]);

			if (insn - first < node->insns)
				return graph_ip(trace->graph, (struct position){ path.nodes[j],
										 flow->steps[i].placement }) +
				       node_bytes(node, insn - first);
			first += node->insns;
		}
	}
	return span->next_ip;
}

static void note_span(struct stack_pass *pass, struct stack *stack, const struct merged_span *merged)
{
	const struct camera *camera = pass->context;
	const struct span *span = merged->span;

	if (!stack)
		return;

	struct exposure *exposure = stack->user = stack->user ?: g_new0(struct exposure, 1);

	g_clear_pointer(&exposure->snapshot.frames, g_array_unref);
	exposure->chain = ((const struct strand *)stack)->chain;
	exposure->snapshot = (struct snapshot){
		.thread = stack->thread,
		.tsc = MIN(stack->tsc, camera->tsc),
		.lane = merged->batch->flow.unit.lane,
		.on_cpu = span->end_tsc > camera->tsc || span->end_tsc >= camera->trace->manifest->end_tsc,
		.ip = span->state == SPAN_RUNNING ? insn_ip(camera->trace, stack->flow, span, stack->insn)
						  : 0,
		.gap = span->state == SPAN_GAP && span->cause != GAP_PROBE ? span->cause : GAP_NONE,
		.too_deep = stack->too_deep,
		.unread = stack->unread,
	};
}

/* Only the end of the selection closes frames as open, and the first that it closes has all the others below
 * it.
 */
static void copy_frames(struct stack_pass *, struct stack *stack, struct frame *frame)
{
	struct exposure *exposure = stack->user;

	if (frame->end == END_OPEN && exposure && !exposure->snapshot.frames)
		exposure->snapshot.frames = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(*frame)),
								stack->frames, stack->count);
}

static void snapshot_clear(void *snapshot)
{
	g_array_unref(((struct snapshot *)snapshot)->frames);
}

static void keep_snapshot(struct stack_pass *pass, struct stack *stack)
{
	const struct camera *camera = pass->context;
	g_autofree struct exposure *exposure = stack->user;

	if (!exposure)
		return;

	struct snapshot *snapshot = &exposure->snapshot;

	snapshot->frames = snapshot->frames ?: g_array_new(FALSE, FALSE, sizeof(struct frame));
	chain_add_callers(&exposure->chain, pass->outer_frames, snapshot->frames);
	if ((snapshot->on_cpu || stack->thread->exit_tsc > camera->tsc) &&
	    selection_has_lane(camera->selection, snapshot->lane) &&
	    selection_has_thread_at(camera->selection, stack->thread, camera->tsc))
		g_array_append_vals(camera->snapshots, snapshot, 1);
	else
		snapshot_clear(snapshot);
}

static int compare_snapshots(const void *a, const void *b)
{
	return thread_compare(((const struct snapshot *)a)->thread, ((const struct snapshot *)b)->thread);
}

GArray *stacks_at(Workers *workers, const struct selection *selection, uint64_t tsc, uint64_t look_back)
{
	const Trace *trace = workers_trace(workers);
	struct camera camera = { trace, selection, tsc, g_array_new(FALSE, FALSE, sizeof(struct snapshot)) };
	struct stack_pass pass = { .close = copy_frames,
				   .span_end = note_span,
				   .finish = keep_snapshot,
				   .context = &camera,
				   .look_ahead = look_back };
	struct selection window = *selection;

	window.from_tsc = reach_tsc(trace, tsc, look_back, BACKWARDS);
	window.to_tsc = tsc;
	window.lanes = NULL;
	window.comms = NULL;
	g_array_set_clear_func(camera.snapshots, snapshot_clear);
	stacks_run(workers, &window, &pass);
	g_array_sort(camera.snapshots, compare_snapshots);
	return camera.snapshots;
}
