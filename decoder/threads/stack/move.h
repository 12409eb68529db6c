/* A flow's digest: the few branches that matter to a call stack, each with its time and where it led. */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/flow/flow.h"

enum move_kind {
	MOVE_NONE,
	MOVE_CALL,
	MOVE_RETURN,
	MOVE_TAIL, /* a jump to the start of another function */
	MOVE_JUMP, /* a jump into the middle of one */
	MOVE_DIVERT, /* from a retpoline to a return thunk: the return that follows is a jump */
	MOVE_FAR_CALL,
	MOVE_FAR_RETURN,
};

enum move_flag {
	/* Of the place that it led to. */
	TO_START = 1 << 0, /* the first instruction of a function, for all we know */
	TO_STUB = 1 << 1, /* a PLT entry or a thunk, which only passes control on */
	TO_SETJMP = 1 << 2, /* a function that saves a place to come back to */
	TO_PROBE = 1 << 3, /* the page where uprobes run */
	/* Of the branch. */
	BY_POINTER = 1 << 4, /* an indirect jump */
	BY_STEERING = 1 << 5, /* the code before it chose the stack, or the address on it */
	BY_SWITCHING = 1 << 6, /* it even loaded the stack pointer from memory */
};

#define MOVE_INSN_BITS 44

struct move {
	uint64_t tsc; /* when the next instruction started */
	uint64_t ip; /* the end of a call or a tail call; otherwise where it led */
	const struct function *function; /* where it led; NULL if unknown */
	union {
		struct {
			uint64_t next_insn : MOVE_INSN_BITS; /* the ordinal of the instruction after it */
			uint64_t length : 4; /* of its instruction */
			uint64_t kind : 8;
			uint64_t flags : 8;
		};
		uint64_t bits; /* see move_bits() */
	};
};

/* Setting the fields one by one would stall a read of the whole. */
static inline uint64_t move_bits(uint64_t next_insn, uint64_t length, uint64_t kind, uint64_t flags)
{
	return next_insn | length << MOVE_INSN_BITS | kind << 48 | flags << 56;
}

/* A place that control came to. */
struct arrival {
	uint64_t ip;
	const struct function *function; /* NULL if unknown */
	unsigned int flags; /* the TO_ ones */
};

struct span_digest {
	size_t first_move, end_move;
	struct arrival entry; /* of a running span */
};

struct digest {
	struct move *moves;
	size_t move_count, move_room;
	GArray *spans; /* struct span_digest, numbered like the flow's */
};
