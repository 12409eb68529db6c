/*
 * Where a call left the usual path. That path is every turn that typical calls took: a branch, under a chain
 * of callees, with where it led. A detour starts at a branch that they reached, and goes where none went.
 */
#pragma once

#include "decoder/threads/stack/frame.h"

typedef struct Turns Turns;

struct detour {
	bool found;
	struct id id; /* of the branch */
	uint64_t tsc;
	uint64_t back_tsc; /* of the next usual turn, or the end of the call */
	uint64_t branch_ip, target_ip;
	const struct function *callee; /* the first that it called, or NULL */
	uint64_t usual_ip; /* where typical calls went, if that lies in the same file; or 0 */
};

Turns *turns_new(void);
void turns_free(Turns *turns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turns, turns_free)

/* Follows one thread's calls through the callbacks of a stack pass. Set the first members; zero the rest. */
struct route {
	Turns *turns;
	Graph *graph;
	bool learning; /* its turns are usual ones. Otherwise it finds detours */
	bool kernel; /* the side whose branches count */

	struct detour first, longest, present;

	/* The next node to visit. */
	uint32_t step, index_in_path;
	uint64_t insn;
	struct path path;

	/* The last branch, until its target is seen. */
	bool pending;
	uint64_t site, bias;
	uint32_t text;
	struct detour branch;
};

/* At the start of each of the thread's spans. */
void route_enter(struct route *route, const struct span *span);
/* Up to the stack's present, under the chain of callees numbered `context`. */
void route_follow(struct route *route, const struct stack *stack, uint32_t context);
/* The same for instructions that are no part of the path, such as an interrupt's. */
void route_skip(struct route *route, const struct stack *stack);
/* When a frame opens, after following the route up to it. */
void route_call(struct route *route, const struct frame *frame);
/* At the end of a call. */
void route_end(struct route *route, uint64_t tsc);
