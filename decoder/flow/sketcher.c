#include "decoder/flow/sketcher.h"

#include "decoder/flow/convoy.h"
#include "decoder/flow/plan.h"

#define SKETCH_MAX_TOKENS (SKETCH_MAX_BYTES + SKETCH_MAX_STOPS + LEXER_SLACK)
/* No sketch is added to a convoy that has this many tokens, TIPs or timings. */
#define CONVOY_ENTRIES (128U << 10)
#define LIST_ROOM (CONVOY_ENTRIES + SKETCH_MAX_TOKENS)
/* Code that calls and returns a great deal takes more steps. The walker does those. */
#define STEPS_PER_TOKEN 3

struct Sketcher {
	struct atlas atlas;
	struct planner planner;
	const GArray *segments;
	size_t next_segment;
	struct sketch sketches[CONVOY_MAX_SKETCHES];
	size_t count, given;

	/* Each sketch's lists follow those of the one before, so that few pages are in use. */
	uint64_t tokens[LIST_ROOM], tip_ips[LIST_ROOM];
	uint16_t token_offsets[LIST_ROOM], tip_tokens[LIST_ROOM];
	uint16_t timings[LIST_ROOM], timing_tokens[LIST_ROOM];
	uint8_t mtcs[LIST_ROOM];
	uint64_t true_tscs[SKETCH_MAX_BYTES / MTC_BYTES + 1];
	struct step steps[STEPS_PER_TOKEN * LIST_ROOM + CONVOY_MAX_SKETCHES * RIDER_STEPS_AHEAD];
	struct stop stops[CONVOY_MAX_SKETCHES * SKETCH_MAX_STOPS];
};

/* How much of the lists is taken. */
struct usage {
	size_t tokens, tips, timings, mtcs, stops, steps;
};

Sketcher *sketcher_new(struct atlas atlas)
{
	Sketcher *sketcher = g_new(Sketcher, 1);

	sketcher->atlas = atlas;
	for (size_t i = 0; i < CONVOY_MAX_SKETCHES; i++)
		sketcher->sketches[i].legs = g_array_new(FALSE, FALSE, sizeof(struct leg));
	return sketcher;
}

void sketcher_free(Sketcher *sketcher)
{
	if (!sketcher)
		return;
	for (size_t i = 0; i < CONVOY_MAX_SKETCHES; i++)
		g_array_unref(sketcher->sketches[i].legs);
	g_free(sketcher);
}

void sketcher_begin(Sketcher *sketcher, const struct unit *unit, const GArray *segments, const GArray *slices)
{
	sketcher->planner =
		(struct planner){ .atlas = &sketcher->atlas,
				  .slices = slices,
				  .clock = packet_clock_for(sketcher->atlas.trace->manifest, unit) };
	sketcher->segments = segments;
	sketcher->next_segment = sketcher->count = sketcher->given = 0;
}

static void plan_next(Sketcher *sketcher, struct usage *used)
{
	struct sketch *sketch = &sketcher->sketches[sketcher->count++];

	*sketch = (struct sketch){
		.lexemes = { .tokens = sketcher->tokens + used->tokens,
			     .token_offsets = sketcher->token_offsets + used->tokens,
			     .tip_tokens = sketcher->tip_tokens + used->tips,
			     .timings = sketcher->timings + used->timings,
			     .timing_tokens = sketcher->timing_tokens + used->timings,
			     .mtcs = sketcher->mtcs + used->mtcs },
		.tip_ips = sketcher->tip_ips + used->tips,
		.true_tscs = sketcher->true_tscs,
		.stops = sketcher->stops + used->stops,
		.steps = sketcher->steps + used->steps,
		.legs = sketch->legs,
	};
	plan_sketch(&sketcher->planner,
		    &g_array_index(sketcher->segments, struct segment, sketcher->next_segment++), sketch);
	sketch->step_room = (size_t)STEPS_PER_TOKEN * sketch->lexemes.token_count + RIDER_STEPS_AHEAD;
	used->steps += sketch->step_room;
	used->tokens += sketch->lexemes.token_count;
	used->tips += sketch->lexemes.tip_count;
	used->timings += sketch->lexemes.timing_count;
	used->mtcs += sketch->lexemes.mtc_count;
	used->stops += sketch->stop_count;
}

/* The segments that are left make convoys of one size: a small one would wait for memory. */
static void sketch_convoy(Sketcher *sketcher)
{
	size_t left = sketcher->segments->len - sketcher->next_segment;
	size_t convoys = (left + CONVOY_MAX_SKETCHES - 1) / CONVOY_MAX_SKETCHES;
	struct usage used = {};

	sketcher->count = sketcher->given = 0;
	while (sketcher->count * convoys < left && MAX(used.tokens, used.timings) < CONVOY_ENTRIES)
		plan_next(sketcher, &used);
	convoy_run(&sketcher->atlas, sketcher->sketches, sketcher->count);
}

struct sketch *sketcher_next(Sketcher *sketcher)
{
	if (sketcher->given == sketcher->count)
		sketch_convoy(sketcher);
	return &sketcher->sketches[sketcher->given++];
}
