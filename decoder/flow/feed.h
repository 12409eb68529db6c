/* Reads a unit's packets in order. It deals with timing and status itself, and hands on those about flow. */
#pragma once

#include "bundle/psb.h"
#include "decoder/flow/errata.h"
#include "decoder/flow/packet_clock.h"
#include "decoder/flow/tape.h"

/* A MODE packet's payload. */
#define MODE_LEAF(payload) ((payload) >> 5)
#define MODE_LEAF_EXEC 0
#define MODE_EXEC_64 1
#define MODE_EXEC_32 2

/* What the next timing packet will say: all that lies before it happened by then. */
struct horizon {
	uint64_t tsc;
	bool unbroken; /* tracing does not stop before it */
};

struct feed {
	const uint8_t *at, *segment_end, *end;
	uint64_t last_ip;
	uint8_t mode; /* the low bits of the last MODE.Exec */
	bool in_guest;
	struct packet_clock clock;
	const struct cpu_habits *habits;
	struct tape *tape; /* takes the ticks; NULL in a copy that only looks ahead */
	const uint8_t *packet; /* the start of the last one handed on */
	const uint8_t *mtc_checked_to; /* the TSC after an overflow */
	struct {
		const uint8_t *at, *last_break;
		uint64_t tsc;
	} next_time;
};

/* PACKET_CUT is the end of the segment. A MODE is MODE.TSX. An entry into a guest reads as a PGD. */
struct flow_packet {
	struct packet packet;
	bool has_ip;
	uint64_t ip;
};

struct flow_packet feed_next(struct feed *feed);

/* Gives the last packet back. */
static inline void feed_unread(struct feed *feed)
{
	feed->at = feed->packet;
}

/* Reads the timing and status before the next packet, and leaves that. */
static inline struct packet feed_peek(struct feed *feed)
{
	struct packet packet = feed_next(feed).packet;

	feed_unread(feed);
	return packet;
}

/* A copy to look ahead with. */
static inline struct feed feed_scout(const struct feed *feed)
{
	struct feed scout = *feed;

	scout.tape = NULL;
	return scout;
}

/* Reads the PSB+ that starts a segment. Returns true if tracing is on there. */
bool feed_synchronise(struct feed *feed, const struct psb_status *status);

/* Until the clock reads this, `tsc` is surely beyond the horizon. */
uint64_t feed_safe_before(const struct feed *feed, uint64_t tsc);

/* Looks ahead only if `concern_tsc` could be within the horizon; otherwise any time before it will do. */
struct horizon feed_horizon(struct feed *feed, uint64_t concern_tsc);
