#include "decoder/formats/encode/replay.h"

struct cursor {
	const struct replay *replay;
	const struct flow *flow;
	const struct span *span;
	uint64_t first_insn, end_insn;
	uint64_t insn;
	uint32_t tick;
};

static void write_tick(const struct cursor *cursor, struct tick tick)
{
	encoder_tick(cursor->replay->encoder, MIN(tick.tsc, cursor->replay->latest_tsc), tick.kind);
}

/* Of the ticks that come while the trace is off, only the first and the last say anything. */
static void write_ticks(struct cursor *cursor, uint64_t insn)
{
	const struct tick *ticks = cursor->flow->ticks;
	uint32_t first = cursor->tick, last_true = first;

	for (; cursor->tick < cursor->span->end_tick && ticks[cursor->tick].insn <= insn; cursor->tick++)
		if (ticks[cursor->tick].kind != TICK_ESTIMATE)
			last_true = cursor->tick;
	for (uint32_t i = first; i < cursor->tick; i++)
		if (cursor->replay->encoder->running || i == first || i >= last_true)
			write_tick(cursor, ticks[i]);
}

/* Returns false at the end of what was asked for. */
static bool write_node(struct cursor *cursor, const struct node *node, const struct placement *placement)
{
	const struct replay *replay = cursor->replay;
	uint64_t node_ip = placement->mapping.bias + node->offset, node_insn = cursor->insn;
	unsigned int from = MIN(cursor->first_insn - MIN(cursor->first_insn, node_insn), node->insns);
	unsigned int to = MIN(cursor->end_insn - node_insn, node->insns);
	struct run run = { node_ip + node_bytes(node, from),
			   node_ip + node_bytes(node, to),
			   node_insn + from,
			   to - from,
			   to == node->insns ? node->kind : NODE_PLAIN,
			   placement };

	if (from < to && (!replay->keeps || replay->keeps(replay->context, &run))) {
		if (!replay->encoder->running)
			write_ticks(cursor, run.insn);
		encoder_enter(replay->encoder, run.ip, node->narrow_bits);
		write_ticks(cursor, run.insn);
		encoder_advance(replay->encoder, run.end_ip, run.kind);
	} else if (replay->encoder->running) {
		replay->stop(replay->encoder, run.ip);
	}
	cursor->insn += node->insns;
	if (to < node->insns)
		replay->stop(replay->encoder, run.end_ip);
	return to == node->insns;
}

static bool write_steps(struct cursor *cursor)
{
	Graph *graph = cursor->replay->graph;
	struct path path;

	for (uint32_t i = cursor->span->first_step; i < cursor->span->end_step; i++) {
		struct step step = cursor->flow->steps[i];

		path_follow(graph, step.key, &path);
		for (uint32_t n = 0; n < path.count; n++)
			if (!write_node(cursor, &graph->nodes[path.nodes[n]],
					&graph->placements[step.placement]))
				return false;
	}
	return true;
}

static void write_event(struct encoder *encoder, const struct span *span)
{
	switch (span->event) {
	case EVENT_INTERRUPT:
	case EVENT_TSX_BEGIN:
	case EVENT_TSX_COMMIT:
	case EVENT_TSX_ABORT:
		if (span->ip)
			encoder_event(encoder, span->event, span->ip);
		break;
	case EVENT_PTWRITE:
		encoder_ptwrite(encoder, span->payload);
		break;
	default:
		break;
	}
}

/* A tick after the last instruction must also come after the packet that proves it. */
static void write_last_ticks(struct cursor *cursor)
{
	struct encoder *encoder = cursor->replay->encoder;
	const struct span *span = cursor->span, *next = span + 1;
	bool is_interrupted = next < cursor->flow->spans + cursor->flow->span_count &&
			      next->event == EVENT_INTERRUPT && next->ip;

	if (cursor->tick == span->end_tick)
		return;
	if (encoder->running && is_interrupted && encoder->for_flightpt)
		encoder_event(encoder, EVENT_INTERRUPT, next->ip);
	else if (encoder->running && encoder->branch >= NODE_CONDITIONAL && span->next_ip)
		encoder_arrive(encoder, span->next_ip);
	else if (encoder->running && span->first_insn < span->end_insn)
		return;
	if (!encoder->interrupted || encoder->for_flightpt)
		write_ticks(cursor, span->end_insn);
}

void replay_span(const struct replay *replay, const struct flow *flow, const struct span *span,
		 uint64_t first_insn, uint64_t end_insn)
{
	struct encoder *encoder = replay->encoder;
	struct cursor cursor = {
		replay, flow, span, first_insn, end_insn, span->first_insn, span->first_tick
	};

	if (encoder->running)
		write_event(encoder, span);
	if (span->state != SPAN_RUNNING) {
		replay->stop(encoder, span->event == EVENT_INTERRUPT ? 0 : span->ip);
		/* The shares of one pause all name its ticks. */
		while (cursor.tick < span->end_tick && flow->ticks[cursor.tick].tsc < span->start_tsc)
			cursor.tick++;
	} else if (!write_steps(&cursor)) {
		return;
	}
	write_last_ticks(&cursor);
}
