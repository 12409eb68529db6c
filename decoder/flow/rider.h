/* Walks one sketch, a step at a time, and marks out its legs. */
#pragma once

#include "decoder/flow/sketch.h"

#define RIDER_STEPS_AHEAD 32
#define PLACEMENT_MASK (~(uint64_t)UINT32_MAX)
#define RIDER_STACK_SIZE 256

typedef uint64_t rider_counts __attribute__((vector_size(32)));

/* What a step needs: one cache line. */
struct rider {
	union {
		struct {
			uint64_t tally;
			uint64_t *token;
			uint64_t *top;
			struct step *step;
		};
		rider_counts counts;
	};
	uint64_t place;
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

#define IN_RIDE static inline __attribute__((always_inline)) LEXER_CPU

/* Spreads the bytes of the stride's last word over the counts that they add to. */
IN_RIDE void rider_count(struct rider *rider, const struct stride *stride)
{
	typedef uint32_t words __attribute__((vector_size(32)));
	typedef uint8_t octets __attribute__((vector_size(32)));
	const rider_counts masks = { tally_of(STRIDE_INSNS_MASK, UINT8_MAX), STRIDE_ENDS_PACKET >> 8,
				     UINT8_MAX };
	uint32_t word;

	memcpy(&word, &stride->length, sizeof(word));

	octets bytes = (octets)((words){} + word);

	static_assert(TALLY_CALL_SHIFT == 40 && STRIDE_ENDS_PACKET >> 8 == sizeof(*rider->token),
		      "the bytes need no shift");
	bytes = __builtin_shufflevector(bytes, bytes, 0, 1, 0, 0, 0, 2, 0, 0, /* tally */
					1, 1, 1, 1, 1, 1, 1, 1, /* token */
					19, 19, 19, 19, 19, 19, 19, 19, /* top */
					19, 19, 19, 19, 19, 19, 19, 19);
	rider->counts +=
		((rider_counts)bytes & masks) + (rider_counts){ 0, 0, -STRIDE_LEVEL, sizeof(struct step) };
}

/* The compiler would branch on these, however it is told that they cannot be predicted. */
IN_RIDE uint64_t if_any(uint64_t word, uint64_t bits, uint64_t then, uint64_t otherwise)
{
#ifdef __x86_64__
	asm("test %2, %1; cmovnz %3, %0" : "+r"(otherwise) : "r"(word), "er"(bits), "rm"(then) : "cc");
	return otherwise;
#else
	return word & bits ? then : otherwise;
#endif
}

/* Takes the stride of its place, and returns the next place. Only the token after a TIP has a placement. */
IN_RIDE uint64_t rider_step(struct rider *rider, const struct stride *stride)
{
	uint64_t *top = rider->top, *token = rider->token;
	struct step *step = rider->step;
	uint64_t place = rider->place, placement = place & PLACEMENT_MASK;
	uint64_t taken = if_any(stride->length, STRIDE_ENDS_PACKET, token[1], 0);
	uint64_t onward = if_any(stride->lift, UINT8_MAX, placement, *top) ^ stride->next_key ^ taken;
	uint64_t next = if_any(taken, PLACEMENT_MASK, taken, onward);
	uint64_t pushed = placement | stride->pushed_key;

	rider_count(rider, stride);
	rider->place = next;
	*token = rider->tally;
	top[1] = pushed;
	*step = step_of(place);
	return next;
}

struct rider rider_mount(struct saddle *saddle, struct sketch *sketch);

/* For RIDER_STEPS_AHEAD more steps, which then need no checks. Returns false if there is none. */
bool rider_make_room(struct rider *rider);

/* For a stride that is not in its home slot. It counts as a step. Returns false once the rider is done. */
bool rider_take_miss(const struct atlas *atlas, struct rider *rider);

/* Ends the leg where the rider is. The walker does the rest of the token. */
void rider_break_leg(struct rider *rider);
