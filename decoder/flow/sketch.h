/*
 * Each step waits for the table entry of the one before, which in a large program is often far from the CPU.
 * So many segments are sketched side by side, where their waits overlap. A sketch cannot know who runs:
 * it guesses the address space, and goes around all but the common packets. What is left are its legs. Each
 * states what it assumed, and the walker takes it only if that is so. A bad guess costs time and nothing
 * else.
 *
 * plan.h turns packets into tokens and stops, convoy.h walks them, and leg.h hands the result to the walker.
 */
#pragma once

#include "decoder/flow/lexer.h"
#include "decoder/flow/segment.h"
#include "decoder/flow/stride.h"

/* With these, offsets and tokens have 16-bit numbers. The rest of a segment is not sketched. */
#define SKETCH_MAX_BYTES (48U << 10)
#define SKETCH_MAX_STOPS 512

/* An address space at a guessed time. */
struct guess {
	Space *space;
	uint64_t tsc;
	uint64_t tag; /* as in a view */
};

enum stop_action {
	STOP_CLOSES = 1, /* a leg */
	STOP_CROSSES = 2, /* that leg's last TIP led into the kernel, or out of it */
	STOP_RUNS_TO = 4, /* an interrupt comes before `last_ip`, and the code up to there may make calls */
	STOP_FORGETS = 8, /* the calls so far were made in another address space */
	STOP_OPENS = 16,
};

/* A point between two packets. */
struct bookmark {
	uint32_t offset;
	struct moment moment;
	uint64_t last_ip;
};

/* It has a token without a code, which is in no table. */
struct stop {
	unsigned int actions;
	uint32_t tips; /* before it */
	struct bookmark at;
	struct guess guess; /* from here on */
};

/* The walker's state between two packets. */
struct waypoint {
	struct bookmark at;
	uint64_t place; /* its code is what is left of the last TNT */
	const struct step *step;
	uint64_t tally;
	int64_t floor; /* how deep the stack is below `returns`, next to the same at other waypoints */
	uint32_t return_count;
	uint64_t returns[RETURN_STACK_KEPT]; /* the innermost first */
};

struct leg {
	uint64_t view_tag;
	bool crosses;
	struct waypoint start, end;
};

struct sketch {
	/*
	 * A token that follows a TIP has that TIP's place mixed in. Once walked, a token is replaced by the
	 * tally so far.
	 */
	struct lexemes lexemes;
	uint64_t *tip_ips; /* numbered like lexemes.tip_tokens */
	uint64_t *true_tscs; /* room to time the MTCs of any one leg */
	struct stop *stops; /* the first and the last token are among them */
	uint32_t stop_count;
	struct step *steps;
	size_t step_room;
	GArray *legs; /* struct leg, in order; it may be longer than the count */
	uint32_t leg_count, next_leg;
};

/* What sketches borrow from their decoder. */
struct atlas {
	const Trace *trace;
	struct target *targets;
	struct stride_table *strides;
};

/* The place of an address as guessed, or 0 if it has no code. */
uint64_t guess_place(const struct atlas *atlas, const struct guess *guess, uint64_t ip);
