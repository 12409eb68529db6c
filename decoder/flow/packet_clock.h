/* Follows the timing packets of one unit. Its time never goes back, and never leaves the unit. */
#pragma once

#include "bundle/packet.h"
#include "decoder/flow/flow.h"

#define CYCLE_SCALE_SHIFT 16
#define PERIOD_SHIFT 24
#define TMA_CTC_BITS 16

struct packet_clock {
	uint64_t tsc; /* the latest true time */
	uint64_t limit_tsc;
	uint64_t corrections;

	/* MTC packets count periods from an anchor that TSC and TMA set. */
	uint64_t period; /* in TSC ticks times 2^PERIOD_SHIFT; 0 without MTC */
	uint64_t anchor_tsc, periods;
	uint8_t last_mtc;
	bool counting; /* anchored, and an MTC has come since */
	bool anchored;
	bool awaits_tma;
	bool fresh; /* an MTC would have come by now if a period had passed */
	uint64_t packet_tsc; /* of the last TSC packet */
	uint32_t mtc_shift;

	uint64_t cycles; /* since `tsc` */
	uint64_t cycle_scale; /* TSC ticks per cycle times 2^CYCLE_SCALE_SHIFT; 0 if unknown */
	uint32_t nominal_ratio;
};

struct packet_clock packet_clock_for(const Manifest *manifest, const struct unit *unit);

/* Takes a TSC, TMA, MTC, CYC or CBR. Returns true if it tells the time, and then sets the tick's time and
 * kind. */
bool packet_clock_take(struct packet_clock *clock, const struct packet *packet, struct tick *out);

static inline uint64_t packet_clock_advance(struct packet_clock *clock, uint64_t tsc)
{
	clock->corrections += tsc < clock->tsc;
	clock->tsc = CLAMP(tsc, clock->tsc, clock->limit_tsc);
	clock->cycles = 0;
	return clock->tsc;
}

/* The running total is scaled, not each step, so that rounding does not add up. */
static inline uint64_t packet_clock_count(struct packet_clock *clock, uint8_t mtc, unsigned int periods)
{
	clock->last_mtc = mtc;
	clock->periods += periods;
	return packet_clock_advance(
		clock, clock->anchor_tsc + (uint64_t)(((unsigned __int128)clock->periods * clock->period) >>
						      PERIOD_SHIFT));
}

/* For a clock that is anchored. */
static inline uint64_t packet_clock_mtc(struct packet_clock *clock, uint8_t mtc)
{
	/* An unchanged payload is a full turn. */
	unsigned int periods = (uint8_t)(mtc - clock->last_mtc - 1) + 1U;

	/* With a long period, the TMA lacks the top bits of an MTC's payload. */
	if (G_UNLIKELY(!clock->counting))
		periods &= (1U << MIN(8, TMA_CTC_BITS - clock->mtc_shift)) - 1;
	clock->counting = true;
	return packet_clock_count(clock, mtc, periods);
}

/* An estimate: the core's frequency is only roughly what CBR says. */
static inline uint64_t cycles_in_ticks(uint64_t cycles, uint64_t cycle_scale)
{
	return cycles * cycle_scale >> CYCLE_SCALE_SHIFT;
}

static inline uint64_t packet_clock_cyc(struct packet_clock *clock, uint64_t cycles)
{
	clock->cycles += cycles;
	return clock->tsc + cycles_in_ticks(clock->cycles, clock->cycle_scale);
}
