/* Walks one sketch, a step at a time, and marks out its legs. */
#pragma once

#include "decoder/flow/sketch.h"

#define RIDER_STEPS_AHEAD 32
#define PLACEMENT_MASK (~(uint64_t)UINT32_MAX)
#define RIDER_STACK_SIZE 256

/* What a step needs: one cache line. */
struct rider {
	uint64_t place;
	uint64_t *token;
	struct step *step;
	uint64_t *top;
	uint64_t insns, calls;
	struct saddle *saddle;
} __attribute__((aligned(64)));

/* The rest. */
struct saddle {
	/*
	 * The return stack. Each step writes above the top, which wipes the entry that was last popped, and
	 * all below the calls is wiped too: a return that finds no call leads nowhere.
	 */
	uint64_t stack[RIDER_STACK_SIZE];
	int64_t stack_base; /* the depth of its first entry */
	struct sketch *sketch;
	const struct stop *stop; /* the last one passed */
	bool in_leg;
	uint32_t awaited_key; /* its further slots have been asked for */
} __attribute__((aligned(64)));

/* A stride's moves as masks, since none of them can be predicted. */
struct effect {
	uint64_t of_top, of_place, of_token; /* what the next place takes from each */
	int32_t depth_change, tokens;
};

extern const struct effect rider_effects[UINT8_MAX + 1];

/* Takes the stride of its place, and returns the next place. */
static inline __attribute__((always_inline)) uint64_t rider_step(struct rider *rider,
								 const struct stride *stride)
{
	const struct effect *effect = &rider_effects[(uint8_t)stride->moves];
	uint64_t *top = rider->top, *token = rider->token;
	uint64_t place = rider->place, insns = rider->insns + stride->insns;
	uint64_t next = (*top & effect->of_top) ^ (place & effect->of_place) ^ (token[1] & effect->of_token) ^
			stride->next_key;

	rider->place = next;
	rider->top = top + effect->depth_change;
	rider->token = token + effect->tokens;
	rider->calls += stride->calls;
	top[1] = (place & PLACEMENT_MASK) | stride->pushed_key;
	*token = rider->insns = insns;
	*rider->step++ = step_of(place);
	return next;
}

struct rider rider_mount(struct saddle *saddle, struct sketch *sketch);

/* For RIDER_STEPS_AHEAD more steps, which then need no checks. Returns false if there is none. */
bool rider_make_room(struct rider *rider);

/* For a stride that is not in its home slot. It counts as a step. Returns false once the rider is done. */
bool rider_take_miss(const struct atlas *atlas, struct rider *rider);

/* Ends the leg where the rider is. The walker does the rest of the token. */
void rider_break_leg(struct rider *rider);
