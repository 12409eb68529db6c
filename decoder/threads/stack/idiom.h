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

/* For an open move that is no call and no return. */
enum move_kind move_kind_of_jump(const struct move *open, struct arrival to);

/* Turns an open move into the real one, but for its time. That may be MOVE_NONE. */
static inline void move_complete(struct move *move, struct arrival to)
{
	static const uint8_t fixed[NODE_FAR_JUMP + 1] = {
		[NODE_CALL] = MOVE_CALL, [NODE_INDIRECT_CALL] = MOVE_CALL, [NODE_RETURN] = MOVE_RETURN
	};
	uint64_t kind = fixed[move->kind & ~OPEN_FROM_STUB];
	/* Whether it is one of those or a jump within a function cannot be predicted, so they share a branch.
	 */
	uint64_t leaves =
		(to.function != move->function) | (to.flags & TO_STUB) | (move->kind >= NODE_FAR_CALL);

	if (G_UNLIKELY(!leaves + kind == 0))
		kind = move_kind_of_jump(move, to);

	uint64_t keeps_origin = (1 << MOVE_CALL | 1 << MOVE_TAIL | 1 << MOVE_FAR_CALL) >> kind & 1;

	move->ip = to.ip + keeps_origin * (move->ip - to.ip);
	move->function = to.function;
	move->bits = (move->bits & ~move_bits(0, 0, UINT8_MAX, 0)) | move_bits(0, 0, kind, to.flags);
}
