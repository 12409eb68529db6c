/*
 * The tree of a flame graph: every distinct stack, under its thread's name, with what it cost. When there are
 * too many, the lightest are folded into a callee "[folded]" of their callers, so the totals stay exact.
 */
#pragma once

#include "decoder/formats/export/captions.h"

/* Deeper frames are listed side by side under "[deeper]": the text of a stack grows with its depth. */
#define FLAMES_MAX_DEPTH 2000

/* Where a frame adds its weight: TSC ticks on a CPU, or instructions. */
struct weight {
	struct flame *flame;
	uint64_t self;
};

struct flame {
	struct weight weight; /* of this very flame */
	struct flame *caller;
	const struct caption *name;
	uint32_t shortcut; /* where it was last given one */
	uint8_t width; /* how many callees it has had, up to a limit */
	bool kernel;
	bool open; /* while pruning: a frame that is open refers to it */
	struct flame *callees, *next; /* a list; in a finished tree, in the order of their names */
	uint64_t total; /* in a finished tree */
};

typedef struct Flames Flames;

Flames *flames_new(Captions *captions, uint64_t max_stacks, bool weigh_insns);
void flames_free(Flames *flames);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flames, flames_free)

/* For the callbacks of a stack pass. They use the `user` of stacks and frames. */
void flames_open(Flames *flames, struct stack *stack, struct frame *frame);
void flames_close(Flames *flames, struct stack *stack, const struct frame *frame);
void flames_finish_thread(Flames *flames, struct stack *stack);

struct flame_graph {
	const struct flame *root; /* it has no name, and its callees are the threads' names */
	uint64_t folded; /* the weight in "[folded]" */
	bool too_deep;
};

/* Once, after the pass. The tree lives as long as `flames`. */
struct flame_graph flames_finish(Flames *flames);
