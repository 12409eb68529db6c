/* The workers' share of the stack pass. The loop over steps is the hot one. */
#include "decoder/threads/stack/digest.h"

#include "decoder/threads/stack/stacks.h"

#define BLOCK_STEPS 512
#define PREFETCH_STEPS 24

static void *state_new(void *trace)
{
	return outlines_new(trace);
}

static void state_free(void *outlines)
{
	outlines_free(outlines);
}

struct digest *digest_new(void)
{
	struct digest *digest = g_new0(struct digest, 1);

	digest->spans = g_array_new(FALSE, FALSE, sizeof(struct span_digest));
	return digest;
}

void digest_free(void *data)
{
	struct digest *digest = data;

	g_free(digest->moves);
	g_array_unref(digest->spans);
	g_free(digest);
}

/* Makes room for the moves of that many more steps. */
static struct move *digest_reserve(struct digest *digest, size_t steps)
{
	size_t needed = digest->move_count + steps * PATH_MAX_NODES + BLIND_MOVES;

	if (needed > digest->move_room) {
		digest->move_room = needed + needed / 4;
		digest->moves = g_renew(struct move, digest->moves, digest->move_room);
	}
	return digest->moves + digest->move_count;
}

/* A step that may hold moves, with the one before it. */
struct seam {
	const struct outline *before, *outline;
	uint64_t insn;
	uint32_t before_placement, placement;
};

static inline const struct outline *outline_home(const struct outlines *outlines, uint64_t tag)
{
	return &outlines->slots[outline_hash(tag) & outlines->mask];
}

/*
 * Sifts steps for as long as their outlines are at home or next to it. Which steps matter cannot be
 * predicted, so each is written down, and kept by advancing. `last` is the seam at the last step that was
 * taken.
 */
static __attribute__((noinline)) const struct step *sift_steps(const struct outlines *shared,
							       const struct step *step,
							       const struct step *end, struct seam *last,
							       struct seam **out)
{
	const struct outlines outlines = *shared;
	const struct outline *before = last->outline;
	uint32_t before_placement = last->placement;
	uint64_t insn = last->insn + before->insns;
	struct seam *seam = *out;

	for (; step < end; step++) {
		uint64_t tag = step_tag(&outlines, *step);
		const struct outline *outline = outline_home(&outlines, tag);

		if (step + PREFETCH_STEPS < end)
			__builtin_prefetch(
				outline_home(&outlines, step_tag(&outlines, step[PREFETCH_STEPS])));
		outline += outline->tag != tag;
		if (G_UNLIKELY(outline->tag != tag))
			break;
		__builtin_prefetch(outlines.pool + outline->first_move);
		*seam = (struct seam){ before, outline, insn, before_placement, step->placement };
		seam += (outline->entry_function != before->exit_function) | before->exits_loudly |
			outline->has_moves;
		insn += outline->insns;
		before = outline;
		before_placement = step->placement;
	}
	*last = (struct seam){ .outline = before,
			       .insn = insn - before->insns,
			       .placement = before_placement };
	*out = seam;
	return step;
}

static __attribute__((noinline)) bool odd_move(const struct seam *seam, uint64_t before_bias, uint64_t bias,
					       struct move *out)
{
	struct departure from = outline_departure(seam->before, before_bias);
	struct arrival to = outline_arrival(seam->outline, bias);

	return move_between(&from, &to, seam->insn, out);
}

static inline void copy_move(struct move *out, const struct move *move, uint64_t bias, uint64_t insn)
{
	out->ip = move->ip + bias;
	out->function = move->function;
	out->bits = move->bits + insn;
}

/* Writes the move across the seam and those of its step, again without asking whether there are any. */
static inline struct move *write_moves(const struct outlines *outlines, const struct seam *seam,
				       struct move *out)
{
	const struct outline *before = seam->before, *outline = seam->outline;
	const struct move *moves = outlines->pool + outline->first_move;
	uint64_t before_bias = outlines->views[seam->before_placement].bias,
		 bias = outlines->views[seam->placement].bias;
	uint64_t ends[] = { outline->offsets[0] + bias, before->offsets[1] + before_bias };
	uint64_t insn = seam->insn;
	unsigned int count = outline->move_count;

	out->ip = ends[before->exits_by_call];
	out->function = outline->entry_function;
	out->bits = (before->exit_bits | (uint64_t)outline->entry_flags << MOVE_FLAGS_SHIFT) + insn;
	if (G_LIKELY(before->exits_plainly |
		     (!before->exits_loudly & (outline->entry_function == before->exit_function))))
		out += before->exits_plainly;
	else
		out += odd_move(seam, before_bias, bias, out);
	for (unsigned int i = 0; i < BLIND_MOVES; i++)
		copy_move(out + i, moves + i, bias, insn);
	for (unsigned int i = BLIND_MOVES; G_UNLIKELY(i < count); i++)
		copy_move(out + i, moves + i, bias, insn);
	return out + count;
}

static void time_moves(struct pace *pace, struct move *move, const struct move *end)
{
	struct pace local = *pace;

	for (; move < end; move++)
		move->tsc = pace_tsc(&local, move->next_insn);
	*pace = local;
}

static __attribute__((noinline)) void digest_seams(const struct outlines *shared, const struct seam *seam,
						   const struct seam *end, struct pace *pace,
						   struct digest *digest)
{
	const struct outlines outlines = *shared;
	struct move *first = digest_reserve(digest, end - seam), *out = first;

	for (; seam < end; seam++)
		out = write_moves(&outlines, seam, out);
	time_moves(pace, first, out);
	digest->move_count += out - first;
}

static struct arrival step_arrival(struct outlines *outlines, struct step step)
{
	const struct outline *outline = outlines_fetch(outlines, step);

	return outline_arrival(outline, outlines->views[step.placement].bias);
}

/* A call through a null pointer leads to 0, which only the fault that follows tells from "unknown". */
static struct arrival span_destination(const Trace *trace, const struct flow *flow, const struct span *span)
{
	const struct span *next = span + 1;
	bool faults = next < flow->spans + flow->span_count && next->event == EVENT_INTERRUPT && !next->ip;

	return span->next_ip || faults ? arrival_in(trace, span->thread, span->next_ip, span->end_tsc)
				       : (struct arrival){ 0 };
}

struct arrival digestion_begin(struct digestion *digestion, struct outlines *outlines,
			       const struct flow *flow, const struct span *span)
{
	digestion->done = span->state != SPAN_RUNNING;
	if (digestion->done)
		return (struct arrival){ 0 };
	*digestion = (struct digestion){
		.before = { .exit_kind = NODE_PLAIN },
		.outlines = outlines,
		.flow = flow,
		.span = span,
		.step = flow->steps + span->first_step,
		.before_insn = span->first_insn,
		.pace = pace_over(flow, span),
		.destination = span_destination(outlines->trace, flow, span),
	};
	return span->first_step < span->end_step ? step_arrival(outlines, *digestion->step)
						 : digestion->destination;
}

static void digest_exit(struct digestion *digestion, struct digest *digest)
{
	struct departure exit = outline_departure(
		&digestion->before, digestion->outlines->views[digestion->before_placement].bias);
	struct move *move = digest_reserve(digest, 1);

	digest->move_count += move_between(&exit, &digestion->destination, digestion->span->end_insn, move);
	move->tsc = digestion->span->end_tsc;
	digestion->done = true;
}

void digestion_continue(struct digestion *digestion, struct digest *digest)
{
	const struct step *end = digestion->flow->steps + digestion->span->end_step;
	const struct step *block_end = digestion->step + MIN(end - digestion->step, BLOCK_STEPS);
	struct seam last = { .outline = &digestion->before,
			     .insn = digestion->before_insn,
			     .placement = digestion->before_placement };
	struct seam seams[BLOCK_STEPS], *seams_end = seams;

	digestion->step = sift_steps(digestion->outlines, digestion->step, block_end, &last, &seams_end);
	digest_seams(digestion->outlines, seams, seams_end, &digestion->pace, digest);
	digestion->before = *last.outline;
	digestion->before_insn = last.insn;
	digestion->before_placement = last.placement;
	if (digestion->step < block_end)
		outlines_fetch(digestion->outlines, *digestion->step);
	else if (digestion->step == end)
		digest_exit(digestion, digest);
}

static void *digest_flow(void *trace G_GNUC_UNUSED, void *outlines, const struct flow *flow, void *spare)
{
	struct digest *digest = spare ?: digest_new();
	struct digestion digestion;

	digest->move_count = 0;
	g_array_set_size(digest->spans, flow->span_count);
	for (size_t i = 0; i < flow->span_count; i++) {
		struct span_digest *part = &g_array_index(digest->spans, struct span_digest, i);

		part->first_move = digest->move_count;
		part->entry = digestion_begin(&digestion, outlines, flow, &flow->spans[i]);
		while (!digestion.done)
			digestion_continue(&digestion, digest);
		part->end_move = digest->move_count;
	}
	return digest;
}

struct digester stack_digester(const Trace *trace)
{
	if (trace->lanes->len > DIGESTED_MAX_LANES)
		return (struct digester){ 0 };
	return (struct digester){ state_new, state_free, digest_flow, digest_free, (void *)trace };
}
