/* The workers' share of the stack pass. The loop over steps is the hot one. */
#include "decoder/threads/stack/outline.h"
#include "decoder/threads/stacks.h"

static void *state_new(void *trace)
{
	struct outlines *outlines = g_new(struct outlines, 1);

	outlines_init(outlines, trace);
	return outlines;
}

static void state_free(void *outlines)
{
	outlines_clear(outlines);
	g_free(outlines);
}

static void digest_free(void *data)
{
	struct digest *digest = data;

	g_free(digest->moves);
	g_array_unref(digest->spans);
	g_free(digest);
}

/* Makes room for the moves of one more step after `end`, and returns where `end` then is. */
static struct move *digest_reserve(struct digest *digest, struct move *end)
{
	size_t count = end - digest->moves;

	if (G_LIKELY(digest->move_room - count > PATH_MAX_NODES))
		return end;
	digest->move_room += digest->move_room / 2 + 2 * PATH_MAX_NODES;
	digest->moves = g_renew(struct move, digest->moves, digest->move_room);
	return digest->moves + count;
}

static inline struct departure outline_departure(const struct outline *outline, uint64_t bias)
{
	struct departure departure = outline->exit;

	departure.end_ip += bias;
	return departure;
}

static inline struct arrival outline_arrival(const struct outline *outline, uint64_t bias)
{
	return (struct arrival){ outline->entry_offset + bias, outline->entry_function,
				 outline->entry_flags };
}

/* Appends the moves of the span's steps, without their times. Returns how the last step is left. */
static struct departure digest_steps(struct outlines *outlines, const struct flow *flow,
				     const struct span *span, struct digest *digest, struct arrival *entry)
{
	const struct step *step = flow->steps + span->first_step, *end = flow->steps + span->end_step;
	struct outline kept = { .exit.kind = NODE_PLAIN };
	const struct outline *before = &kept;
	struct move *out = digest->moves + digest->move_count;
	uint64_t insn = span->first_insn, bias = 0, before_bias = 0;
	uint32_t placement = 0, naming = 0;

	for (; step < end; step++) {
		if (G_UNLIKELY(step->placement != placement)) {
			placement = step->placement;
			naming = outlines_naming(outlines, placement);
			bias = outlines->trace->graph->placements[placement].mapping.bias;
		}

		uint64_t tag = outline_tag(naming, step->key);
		const struct outline *pair = outlines_pair(outlines, tag),
				     *outline = pair + (pair->tag != tag);

		if (G_UNLIKELY(outline->tag != tag)) {
			kept = *before;
			before = &kept;
			outlines_add(outlines, tag, *step);
			outline = pair;
		}
		if (outline->entry_function != before->quiet_function) {
			struct departure from = outline_departure(before, before_bias);
			struct arrival to = outline_arrival(outline, bias);

			if (insn == span->first_insn)
				*entry = to;
			out = digest_reserve(digest, out);
			out += move_between(&from, &to, insn, out);
		}
		if (outline->move_count) {
			const struct move *move =
				&g_array_index(outlines->pool, struct move, outline->first_move);

			out = digest_reserve(digest, out);
			for (unsigned int i = 0; i < outline->move_count; i++, out++) {
				*out = move[i];
				out->ip += bias;
				out->next_insn += insn;
			}
		}
		insn += outline->insns;
		before = outline;
		before_bias = bias;
	}
	digest->move_count = out - digest->moves;
	return outline_departure(before, before_bias);
}

/* A call through a null pointer leads to 0, which only the fault that follows tells from "unknown". */
static struct arrival span_destination(const Trace *trace, const struct flow *flow, const struct span *span)
{
	const struct span *next = span + 1;
	bool faults = next < flow->spans + flow->span_count && next->event == EVENT_INTERRUPT && !next->ip;

	return span->next_ip || faults ? arrival_in(trace, span->thread, span->next_ip, span->end_tsc)
				       : (struct arrival){ 0 };
}

static void time_moves(const struct flow *flow, const struct span *span, struct move *move,
		       const struct move *end)
{
	struct pace pace = pace_over(flow, span);

	for (; move < end; move++)
		move->tsc = pace_tsc(&pace, move->next_insn);
}

static struct span_digest digest_span(struct outlines *outlines, const struct flow *flow,
				      const struct span *span, struct digest *digest)
{
	struct span_digest result = { digest->move_count, digest->move_count, { 0 } };

	if (span->state != SPAN_RUNNING)
		return result;

	struct departure exit = digest_steps(outlines, flow, span, digest, &result.entry);
	struct arrival destination = span_destination(outlines->trace, flow, span);

	if (!result.entry.function)
		result.entry = destination;
	digest->move_count += move_between(&exit, &destination, span->end_insn,
					   digest_reserve(digest, digest->moves + digest->move_count));
	result.end_move = digest->move_count;
	time_moves(flow, span, digest->moves + result.first_move, digest->moves + result.end_move);
	return result;
}

static void *digest_flow(void *trace G_GNUC_UNUSED, void *outlines, const struct flow *flow, void *spare)
{
	struct digest *digest = spare ?: g_new0(struct digest, 1);

	if (!spare)
		digest->spans = g_array_new(FALSE, FALSE, sizeof(struct span_digest));
	digest->move_count = 0;
	g_array_set_size(digest->spans, flow->span_count);
	for (size_t i = 0; i < flow->span_count; i++)
		g_array_index(digest->spans, struct span_digest, i) =
			digest_span(outlines, flow, &flow->spans[i], digest);
	return digest;
}

struct digester stack_digester(const Trace *trace)
{
	return (struct digester){ state_new, state_free, digest_flow, digest_free, (void *)trace };
}
