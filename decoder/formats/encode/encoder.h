/*
 * Writes Intel PT for a flow of control. Returns are never compressed, so what is written depends on nothing
 * that was left out. A branch's packet is written once the encoder is told where the branch led.
 */
#pragma once

#include "decoder/flow/flow.h"

struct encoder {
	GByteArray *out; /* its owner takes bytes away after encoder_flush() */
	bool timed;
	uint8_t cycle_ratio; /* for CBR packets, so that a cycle is a TSC tick; 0 leaves estimates out */
	/* Allows what LLDB and perf stumble over: a PSB while code runs, and a TSC after an interrupt's FUP.
	 */
	bool for_flightpt;

	bool synced, running;
	bool interrupted; /* the last packet but for timing is the FUP of an interrupt at `ip` */
	uint64_t ip; /* the next in memory after the last instruction */
	enum node_kind branch; /* of that instruction, or NODE_PLAIN once it is known to have led to `ip` */
	uint8_t mode; /* the payload of the last MODE.Exec, or 0 */
	uint8_t bits; /* of the TNT to come, below a leading 1 */
	uint64_t last_ip;
	uint64_t tsc, estimate_tsc;
	size_t segment_bytes;
};

/* The next instruction is at `ip`, in a mode as struct node gives it. Starts the trace if it is off. */
void encoder_enter(struct encoder *encoder, uint64_t ip, uint8_t narrow_bits);
/* After that: instructions ran up to `end_ip`, and the last was of this kind. */
void encoder_advance(struct encoder *encoder, uint64_t end_ip, enum node_kind kind);

/* The last instruction led to `ip`, which need not run. */
void encoder_arrive(struct encoder *encoder, uint64_t ip);
/* While running, before `ip` ran: an event of a transaction, or an interrupt, which may be told twice. */
void encoder_event(struct encoder *encoder, enum span_event event, uint64_t ip);
void encoder_ptwrite(struct encoder *encoder, uint64_t payload);

/* Stops the trace at the last instruction, as an address filter would. `next_ip` may be 0 for "unknown". */
void encoder_pause(struct encoder *encoder, uint64_t next_ip);
/* Stops it just after, as an interrupt would: the one way that perf takes without filters. */
void encoder_halt(struct encoder *encoder, uint64_t next_ip);
/* For the end of a chunk: writes no more than it takes to prove the last instruction. */
void encoder_break(struct encoder *encoder, uint64_t next_ip);
/* While off: says that trace is missing here. */
void encoder_overflow(struct encoder *encoder);

/* The time is this now. It never goes back. */
void encoder_tick(struct encoder *encoder, uint64_t tsc, enum tick_kind kind);

/* Puts all that is known into `out`, which then ends between packets. */
void encoder_flush(struct encoder *encoder);
/* While off: what follows starts with a PSB, and can be decoded alone. */
void encoder_restart(struct encoder *encoder);
/* Writes that PSB now, and not with the first instruction. */
void encoder_sync(struct encoder *encoder);
