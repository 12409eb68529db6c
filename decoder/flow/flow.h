/*
 * A decoded unit. Its spans tile the unit's time; each has one owner, begins with an event, and holds the
 * steps that ran in it. A step is a path, a few dozen instructions in 8 bytes. Instructions are numbered from
 * 0 through the flow, and ticks tie those ordinals to time. A finished flow is not changed, and any thread
 * may read it.
 */
#pragma once

#include "decoder/flow/path.h"
#include "decoder/flow/unit.h"

struct step {
	uint32_t key; /* for path_follow(); it has at least one node */
	uint32_t placement;
};

static inline struct step step_of(uint64_t place)
{
	return (struct step){ (uint32_t)place, place >> 32 };
}

enum span_state {
	SPAN_RUNNING,
	SPAN_PAUSED, /* tracing was off as configured: say, in the kernel of a user-only trace. Stacks stay
			good */
	SPAN_GAP,
};

/* System calls and returns from the kernel are no events where both sides are traced: see the nodes' kinds.
 */
enum span_event {
	EVENT_NONE, /* the start of a flow, or the next owner's share of a pause */
	EVENT_RESUME, /* at `ip`, after a pause or a gap */
	EVENT_PAUSE, /* the last instruction left what is traced */
	EVENT_INTERRUPT, /* an interrupt or a fault came before `ip` ran. The span is the handler, or a pause
			  */
	EVENT_SWITCH, /* the kernel changed stacks: the span starts with __switch_to_asm, as the new thread */
	EVENT_GAP, /* `cause` says why. For missing or wrong code, `ip` and `image` say where */
	EVENT_PTWRITE, /* with `payload` */
	EVENT_TSX_BEGIN,
	EVENT_TSX_COMMIT,
	EVENT_TSX_ABORT, /* before `ip` ran; what ran since the begin was undone */
	EVENT_POWER, /* the core stopped or woke */
	SPAN_EVENTS
};

const char *span_event_name(enum span_event event);

struct span {
	uint64_t start_tsc, end_tsc; /* estimates, which never go back on a lane or in a thread */
	const struct thread *thread; /* NULL if unknown, which a running span never is */
	enum span_state state;
	enum span_event event;
	enum gap_cause cause;
	uint32_t first_step, end_step;
	uint32_t first_tick, end_tick; /* the ticks that came during it */
	uint64_t first_insn, end_insn;
	uint64_t calls;
	uint64_t ip; /* see the events; 0 if unknown */
	uint64_t next_ip; /* of a running span: where its last instruction led; 0 if unknown */
	union {
		const struct image *image; /* NULL where nothing was mapped */
		uint64_t payload;
	};
};

enum tick_kind {
	TICK_ESTIMATE, /* from a cycle count */
	TICK_LOOSE, /* a true time; but the CPU buffers branches, so the next few may have run before it */
	TICK_FIRM,
};

/* The trace read `tsc` when `insn` instructions had been accounted for. */
struct tick {
	uint64_t tsc;
	uint64_t insn : 62;
	uint64_t kind : 2;
};

struct flow_statistics {
	uint64_t segments;
	uint64_t libipt_segments; /* those that the walker handed over */
	uint64_t sketched_steps;
	uint64_t time_corrections; /* times that would have gone back */
	uint64_t skipped_bytes; /* on the way to a PSB */
};

struct flow {
	struct unit unit;
	struct span *spans; /* at least one */
	struct step *steps;
	struct tick *ticks; /* the first is before every span and the last after */
	size_t span_count, step_count, tick_count;
	size_t span_room, step_room, tick_room;
	struct flow_statistics statistics;
	bool gap_goes_on; /* the last span is a gap that the next unit, a hole, continues */
	uint64_t period_ticks; /* of MTC packets; 0 without them */
};

/* Frees the arrays. A zeroed flow is empty, and decoding into a used one reuses them. */
void flow_clear(struct flow *flow);
/* Replaces `out` with a copy that has no room to spare. */
void flow_copy(const struct flow *flow, struct flow *out);

struct time_bounds {
	uint64_t earliest_tsc, latest_tsc;
};

/* The earliest time for what lies just before a tick. It may be one past the last, in a flow being built. */
uint64_t flow_earliest_tsc(const struct flow *flow, size_t next_tick);

/* Between which times an instruction must have run, and a span's event must have happened. */
struct time_bounds flow_insn_bounds(const struct flow *flow, const struct span *span, uint64_t insn);
struct time_bounds flow_event_bounds(const struct flow *flow, const struct span *span);

/* Estimates the times of a span's instructions, evenly between ticks. Nearby questions cost one
 * multiplication. */
struct pace {
	const struct flow *flow;
	const struct span *span;
	uint64_t from_insn, insns; /* the stretch that the rest is for */
	uint64_t from_tsc;
	uint64_t ticks_per_insn; /* times 2^PACE_SHIFT */
	uint32_t tick;
};
#define PACE_SHIFT 16

static inline struct pace pace_over(const struct flow *flow, const struct span *span)
{
	return (struct pace){ .flow = flow, .span = span, .tick = span->first_tick };
}

void pace_seek(struct pace *pace, uint64_t insn);

/* When the instruction started; `insn` may also be the span's end_insn. */
static inline uint64_t pace_tsc(struct pace *pace, uint64_t insn)
{
	if (G_UNLIKELY(insn - pace->from_insn >= pace->insns))
		pace_seek(pace, insn);
	return pace->from_tsc + (((insn - pace->from_insn) * pace->ticks_per_insn) >> PACE_SHIFT);
}

/* The span's first instruction that started at or after `tsc`, or its end_insn. */
uint64_t flow_insn_at(const struct flow *flow, const struct span *span, uint64_t tsc);
