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

struct arrival arrival_at(Symbols *symbols, const struct mapping *mapping, uint64_t ip);
/* The same, for an address as a thread saw it. */
struct arrival arrival_in(const Trace *trace, const struct thread *thread, uint64_t ip, uint64_t tsc);

/* Whether it goes on with an exception after a cleanup. Its caller is then done with, even under recursion.
 */
bool function_resumes_unwinding(const struct function *function);

/* The move of the direct call or jump at `ip`, if that is what the kernel did in its place to get to `to`. */
bool move_emulated(const Trace *trace, const struct thread *thread, uint64_t ip, uint64_t tsc,
		   const struct arrival *to, struct move *out);

struct departure departure_of(Symbols *symbols, const struct mapping *mapping, const struct node *node);

static inline enum move_kind jump_kind(const struct departure *from, const struct arrival *to)
{
	const uint32_t shapeless = FUNCTION_UNBOUNDED;

	if (!to->function)
		return MOVE_NONE;
	if (to->flags & TO_STUB)
		return (from->function->flags & FUNCTION_RETPOLINE) &&
				       (to->function->flags & FUNCTION_RETURN_THUNK) &&
				       !(from->flags & BY_POINTER)
			       ? MOVE_DIVERT
			       : MOVE_NONE;
	if (!from->from_stub && (to->function == from->function || (to->function->flags & FUNCTION_COLD)))
		return MOVE_NONE;
	if (to->function->flags & shapeless) {
		if (from->flags & BY_STEERING)
			return MOVE_JUMP;
		if (!from->from_stub && (from->function->flags & shapeless) && !(to->flags & TO_SETJMP))
			return MOVE_NONE;
	}
	return to->flags & TO_START ? MOVE_TAIL : MOVE_JUMP;
}

/* A far branch to the next instruction only serialises the CPU, or went to a hypervisor and back. */
static inline enum move_kind move_kind_of(const struct departure *from, const struct arrival *to)
{
	if (G_LIKELY(from->kind == NODE_RETURN))
		return MOVE_RETURN;
	switch (from->kind) {
	case NODE_CALL:
	case NODE_INDIRECT_CALL:
		return MOVE_CALL;
	case NODE_FAR_CALL:
		return to->ip == from->end_ip ? MOVE_NONE : MOVE_FAR_CALL;
	case NODE_FAR_RETURN:
		return to->ip == from->end_ip ? MOVE_NONE : MOVE_FAR_RETURN;
	case NODE_CONDITIONAL:
		return to->ip == from->end_ip ? MOVE_NONE : jump_kind(from, to);
	case NODE_JUMP:
	case NODE_INDIRECT_JUMP:
	case NODE_FAR_JUMP:
		return jump_kind(from, to);
	default:
		return MOVE_NONE;
	}
}

/* Fills in all but the time. Returns false if the branch means nothing to a stack. */
static inline bool move_between(const struct departure *from, const struct arrival *to, uint64_t next_insn,
				struct move *out)
{
	enum move_kind kind = move_kind_of(from, to);
	bool keeps_origin = kind == MOVE_CALL || kind == MOVE_TAIL || kind == MOVE_FAR_CALL;

	*out = (struct move){
		.ip = keeps_origin ? from->end_ip : to->ip,
		.function = to->function,
		.bits = move_bits(next_insn, from->length, kind, from->flags | to->flags),
	};
	return kind != MOVE_NONE;
}
