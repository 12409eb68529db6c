/*
 * What a piece of code means to a call stack. PT does not show the stack pointer, so the tricks that programs
 * play with it are known by their instructions, which even a stripped program has, and by their names.
 */
#pragma once

#include "decoder/threads/stack/move.h"

/* How a node is left. */
struct departure {
	const struct function *function; /* that holds its last instruction */
	uint64_t end_ip;
	uint8_t kind; /* enum node_kind, as a stack sees it: a retpoline's return is an indirect jump */
	uint8_t length;
	uint8_t flags; /* the BY_ ones */
	bool from_stub;
};

/* `function` holds the address. */
struct arrival arrival_at(const struct function *function, const struct mapping *mapping, uint64_t ip);
/* The same, for an address as a thread saw it. */
struct arrival arrival_in(const Trace *trace, const struct thread *thread, uint64_t ip, uint64_t tsc);

/* Whether it goes on with an exception after a cleanup. Its caller is then done with, even under recursion.
 */
bool function_resumes_unwinding(const struct function *function);

/* The move of the direct call or jump at `ip`, if that is what the kernel did in its place to get to `to`. */
bool move_emulated(const Trace *trace, const struct thread *thread, uint64_t ip, uint64_t tsc,
		   const struct arrival *to, struct move *out);

/* `function` holds the node's last instruction, which is at `last_ip`. */
struct departure departure_of(const struct function *function, const struct mapping *mapping,
			      const struct node *node, uint64_t last_ip);

/* An open move is a departure in the form of a move. Its kind is that of the departure, plus this. */
#define OPEN_FROM_STUB 0x80

static inline struct move move_open(const struct departure *from, uint64_t next_insn)
{
	return (struct move){ .ip = from->end_ip,
			      .function = from->function,
			      .bits = move_bits(next_insn, from->length,
						from->kind | from->from_stub * OPEN_FROM_STUB, from->flags) };
}

/* Turns an open move into the real one, but for its time. That may be MOVE_NONE. */
void move_complete(struct move *move, const struct arrival *to);
