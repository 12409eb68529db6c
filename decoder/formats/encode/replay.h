/* Takes decoded spans back to an encoder, with their events and their times. */
#pragma once

#include "decoder/formats/encode/encoder.h"

/* Instructions that ran in a straight line. */
struct run {
	uint64_t ip, end_ip;
	uint64_t insn; /* the ordinal of the first */
	uint32_t insns;
	enum node_kind kind; /* of the last */
	const struct placement *placement;
};

struct replay {
	Graph *graph;
	struct encoder *encoder;
	/* Optional. The trace is off during each run that it refuses. */
	bool (*keeps)(void *context, const struct run *run);
	/* encoder_pause() or encoder_halt(). */
	void (*stop)(struct encoder *encoder, uint64_t next_ip);
	void *context;
	uint64_t latest_tsc; /* later ticks are held back to this */
};

/*
 * Writes the span's event and its instructions in [first_insn, end_insn), and stops the trace if the span
 * goes on after them. A gap only stops it. One encoder takes the spans of one lane or thread, in order.
 */
void replay_span(const struct replay *replay, const struct flow *flow, const struct span *span,
		 uint64_t first_insn, uint64_t end_insn);
