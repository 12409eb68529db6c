/* What one call or one stretch of time spent under each chain of callees, beside what typical calls spend. */
#pragma once

#include "decoder/threads/stack/frame.h"

/* Past this many chains, time stays with the nearest caller that has one. */
#define CALLEES_MAX (1U << 18)
#define CALLEES_ROOT 0

typedef struct Callees Callees;

enum side {
	SIDE_OWN,
	SIDE_TYPICAL, /* summed over those calls */
	SIDE_NEITHER, /* for calls that are followed, but must not count */
	SIDES
};

struct cost {
	uint64_t calls;
	uint64_t wall_ns, cpu_ns;
};

struct callee {
	const struct function *function; /* NULL for a marker, and for the root */
	const char *name;
	enum frame_kind kind;
	bool kernel;
	uint32_t caller, first_callee, next_sibling; /* CALLEES_ROOT ends a list */
	struct cost costs[SIDES];
};

Callees *callees_new(const Trace *trace);
void callees_free(Callees *callees);

/* Valid until another frame opens. */
const struct callee *callees_at(const Callees *callees, uint32_t index);

/* One thread's place in the tree. It starts at the root, with only the first two members set. */
struct descent {
	Callees *callees;
	enum side side;
	uint32_t index;
	uint32_t beyond; /* open frames that found the tree full */
};

void descent_open(struct descent *descent, const struct frame *frame);
void descent_close(struct descent *descent, const struct frame *frame);
