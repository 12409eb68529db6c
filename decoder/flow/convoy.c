#include "decoder/flow/convoy.h"

#define CACHE_LINE_WORDS 8

/* Returns the first rider that cannot take its step, or `end`. */
static G_GNUC_NO_INLINE LEXER_CPU struct rider *step_all(struct stride_index index, struct rider *rider,
							 const struct rider *end)
{
#pragma GCC unroll 4
	for (; rider < end; rider++) {
		const struct stride *stride = stride_home(index, rider->place);

		if (G_UNLIKELY(stride->key != (uint32_t)rider->place))
			break;
		__builtin_prefetch(stride_home(index, rider_step(rider, stride)));
	}
	return rider;
}

/* The CPU does not follow this many streams by itself. GCC drops a call that only prefetches. */
static inline __attribute__((always_inline)) void fetch_ahead(const struct rider *rider)
{
	for (size_t i = 0; i < RIDER_STEPS_AHEAD; i += CACHE_LINE_WORDS) {
		__builtin_prefetch(rider->token + RIDER_STEPS_AHEAD + i);
		__builtin_prefetch(rider->step + RIDER_STEPS_AHEAD + i, 1);
	}
}

/* These drop the riders that are done, and return the new end. */
static struct rider *run_round(const struct atlas *atlas, struct rider *rider, struct rider *end)
{
	while ((rider = step_all(atlas->strides->index, rider, end)) < end) {
		if (rider_take_miss(atlas, rider))
			__builtin_prefetch(stride_home(atlas->strides->index, rider++->place));
		else
			*rider = *--end;
	}
	return end;
}

static struct rider *prepare_rounds(struct rider *rider, struct rider *end)
{
	while (rider < end) {
		if (rider_make_room(rider)) {
			fetch_ahead(rider++);
		} else {
			rider_break_leg(rider);
			*rider = *--end;
		}
	}
	return end;
}

void convoy_run(const struct atlas *atlas, struct sketch *sketches, size_t count)
{
	struct saddle saddles[CONVOY_MAX_SKETCHES];
	struct rider riders[CONVOY_MAX_SKETCHES], *end = riders + count;

	for (size_t i = 0; i < count; i++)
		riders[i] = rider_mount(&saddles[i], &sketches[i]);
	while ((end = prepare_rounds(riders, end)) > riders)
		for (int i = 0; i < RIDER_STEPS_AHEAD; i++)
			end = run_round(atlas, riders, end);
}
