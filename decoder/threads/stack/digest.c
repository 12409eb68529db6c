/* The workers' share of the stack pass. The loop over steps is the hot one. */
#include "decoder/threads/stack/digest.h"

#include "decoder/threads/stack/stacks.h"

#define BLOCK_STEPS 256
#define BLIND_MARKS 4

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

static struct move *digest_reserve(struct digest *digest, size_t moves)
{
	size_t needed = digest->move_count + moves;

	if (needed > digest->move_room) {
		digest->move_room = needed + needed / 4;
		digest->moves = g_renew(struct move, digest->moves, digest->move_room);
	}
	return digest->moves + digest->move_count;
}

/* Each names a mark, and above MARK_BITS the step of the block that it is for. */
typedef uint32_t references __attribute__((vector_size(BLIND_MARKS * sizeof(uint32_t))));

struct block {
	const struct step *steps;
	uint32_t step_count, reference_count;
	struct step after; /* the last step; zero at the end of the span */
	uint64_t tags[BLOCK_STEPS];
	const struct outline *rows[BLOCK_STEPS];
	uint64_t insns[BLOCK_STEPS + 1]; /* where each step starts */
	uint32_t references[BLOCK_STEPS * PATH_MAX_NODES + BLIND_MARKS];
};

/* Each stage asks for the memory that the next will need, so that none waits for it. */
static inline void find_row(const Outlines *outlines, struct block *block, size_t index, struct step step,
			    struct step next)
{
	block->tags[index] = step_tag(outlines, step, next);
	block->rows[index] = outline_row(outlines, block->tags[index]);
	__builtin_prefetch(block->rows[index]);
}

static G_GNUC_NO_INLINE void find_rows(const Outlines *restrict outlines, struct block *restrict block)
{
	const struct step *steps = block->steps;
	size_t last = block->step_count - 1;

	for (size_t i = 0; i < last; i++)
		find_row(outlines, block, i, steps[i], steps[i + 1]);
	find_row(outlines, block, last, steps[last], block->after);
}

/* How many marks a step has cannot be predicted, so a few are always written down, and kept by advancing. */
static G_GNUC_NO_INLINE void list_marks(Outlines *outlines, struct block *block)
{
	const struct mark *marks = outlines->marks;
	uint32_t *out = block->references;
	uint64_t insn = block->insns[0];

	for (size_t i = 0, count = block->step_count; i < count; i++) {
		uint64_t tag = block->tags[i];
		const struct outline *found = row_pick(block->rows[i], tag);

		if (G_UNLIKELY(found->tag != tag))
			found = outlines_fetch(outlines, block->steps[i],
					       i + 1 < count ? block->steps[i + 1] : block->after);

		const struct outline outline = *found;
		references next =
			(references){ 0, 1, 2, 3 } + (uint32_t)(i << MARK_BITS | outline.first_mark);

		__builtin_prefetch(marks + outline.first_mark);
		memcpy(out, &next, sizeof(next));
		for (size_t j = BLIND_MARKS; G_UNLIKELY(j < outline.mark_count); j++)
			out[j] = out[0] + j;
		out += outline.mark_count;
		block->insns[i + 1] = insn += outline.insns;
	}
	block->reference_count = out - block->references;
}

/* Returns whether it makes a move. */
static bool complete(const struct digestion *digestion, const struct step *next, struct move *move)
{
	struct arrival to =
		next < digestion->end ? step_arrival(digestion->outlines, *next) : digestion->destination;

	move->bits -= MARK_OPEN;
	move_complete(move, &to);
	return move->kind != MOVE_NONE;
}

static G_GNUC_NO_INLINE struct move *write_moves(const struct digestion *digestion, const struct block *block,
						 struct move *out)
{
	const struct placement_view *views = digestion->outlines->views;
	const struct mark *marks = digestion->outlines->marks;
	const struct step *steps = block->steps;

	for (size_t i = 0, count = block->reference_count; i < count; i++) {
		size_t index = block->references[i] >> MARK_BITS;
		struct mark mark = marks[block->references[i] % (1U << MARK_BITS)];

		mark_move(mark, views[steps[index].placement].bias, block->insns[index], out);
		if (G_LIKELY(!(mark.bits & MARK_OPEN)) || complete(digestion, steps + index + 1, out))
			out++;
	}
	return out;
}

static G_GNUC_NO_INLINE void time_moves(struct pace *pace, struct move *move, const struct move *end)
{
	struct pace local = *pace;

	for (; move < end; move++) {
		__builtin_prefetch(move->function); /* for the consumer, which looks up its index */
		move->tsc = pace_tsc(&local, move->next_insn);
	}
	*pace = local;
}

/* A call through a null pointer leads to 0, which only the fault that follows tells from "unknown". */
static struct arrival span_destination(const Trace *trace, const struct flow *flow, const struct span *span)
{
	const struct span *next = span + 1;
	bool faults = next < flow->spans + flow->span_count && next->event == EVENT_INTERRUPT && !next->ip;

	return span->next_ip || faults ? arrival_in(trace, span->thread, span->next_ip, span->end_tsc)
				       : (struct arrival){};
}

struct arrival digestion_begin(struct digestion *digestion, struct outlines *outlines,
			       const struct flow *flow, const struct span *span)
{
	digestion->step = digestion->end = NULL;
	if (span->state != SPAN_RUNNING)
		return (struct arrival){};
	*digestion = (struct digestion){
		.outlines = outlines,
		.step = flow->steps + span->first_step,
		.end = flow->steps + span->end_step,
		.insn = span->first_insn,
		.pace = pace_over(flow, span),
		.destination = span_destination(outlines->trace, flow, span),
	};
	return digestion_is_done(digestion) ? digestion->destination
					    : step_arrival(outlines, *digestion->step);
}

void digestion_continue(struct digestion *digestion, struct digest *digest)
{
	struct block block;

	block.steps = digestion->step;
	block.step_count = MIN(digestion->end - digestion->step, BLOCK_STEPS);
	block.insns[0] = digestion->insn;
	digestion->step += block.step_count;
	block.after = digestion_is_done(digestion) ? (struct step){} : *digestion->step;
	outlines_reserve(digestion->outlines, block.step_count);
	find_rows(digestion->outlines, &block);
	list_marks(digestion->outlines, &block);

	struct move *first = digest_reserve(digest, block.reference_count + 1);
	struct move *end = write_moves(digestion, &block, first);

	time_moves(&digestion->pace, first, end);
	digest->move_count += end - first;
	digestion->insn = block.insns[block.step_count];
}

static void *digest_flow([[maybe_unused]] void *trace, void *outlines, const struct flow *flow, void *spare)
{
	struct digest *digest = spare ?: digest_new();
	struct digestion digestion;

	digest->move_count = 0;
	g_array_set_size(digest->spans, flow->span_count);
	for (size_t i = 0; i < flow->span_count; i++) {
		struct span_digest *part = &g_array_index(digest->spans, struct span_digest, i);

		part->first_move = digest->move_count;
		part->entry = digestion_begin(&digestion, outlines, flow, &flow->spans[i]);
		while (!digestion_is_done(&digestion))
			digestion_continue(&digestion, digest);
		part->end_move = digest->move_count;
	}
	return digest;
}

/*
 * A digest is several times the size of its flow. So the workers make none where a merge would hold too many,
 * or where there is no other core to make it. The pass then digests a block at a time, which stays in the
 * cache.
 */
struct digester stack_digester(const Trace *trace, unsigned int jobs)
{
	bool ahead = jobs > 1 && trace->lanes->len <= WORKERS_FEW_LANES;

	return (struct digester){ state_new, state_free, ahead ? digest_flow : NULL, digest_free,
				  (void *)trace };
}
