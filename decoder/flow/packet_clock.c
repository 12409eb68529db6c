#include "decoder/flow/packet_clock.h"

#define BUS_CLOCK_NS 10
/* Further outside its chunk than this, a TSC is not this machine's. */
#define FOREIGN_TICKS (1U << 24)

static uint64_t mtc_period(const Manifest *manifest, uint32_t mtc_shift)
{
	const struct tsc_parameters *tsc = &manifest->tsc;

	if (!(manifest->pt_config & PT_CONFIG_MTC) || !tsc->ctc_denominator)
		return 0;
	return (((unsigned __int128)tsc->ctc_numerator << (mtc_shift + PERIOD_SHIFT)) + tsc->ctc_denominator -
		1) /
	       tsc->ctc_denominator;
}

struct packet_clock packet_clock_for(const Manifest *manifest, const struct unit *unit)
{
	const struct tsc_parameters *tsc = &manifest->tsc;
	uint32_t mtc_shift = manifest->pt_config >> PT_CONFIG_MTC_PERIOD_SHIFT & 15;

	return (struct packet_clock){
		.tsc = unit->from_tsc,
		.limit_tsc = unit->to_tsc,
		.period = mtc_period(manifest, mtc_shift),
		.mtc_shift = mtc_shift,
		/* The TSC runs at about the nominal frequency. */
		.nominal_ratio =
			tsc->nominal_ratio
				?: (((uint64_t)BUS_CLOCK_NS << tsc->time_shift) + tsc->time_mult / 2) /
					   tsc->time_mult,
	};
}

static bool take_tsc(struct packet_clock *clock, uint64_t payload)
{
	uint64_t tsc = tsc_extend(payload, clock->tsc);

	clock->awaits_tma = (tsc >= clock->tsc || clock->tsc - tsc < FOREIGN_TICKS) &&
			    (tsc <= clock->limit_tsc || tsc - clock->limit_tsc < FOREIGN_TICKS);
	if (!clock->awaits_tma) {
		clock->corrections += clock->limit_tsc != 0; /* a trace without time ignores them all */
		return false;
	}
	clock->packet_tsc = tsc;
	clock->anchored = clock->counting = clock->fresh = false;
	packet_clock_advance(clock, tsc);
	return true;
}

/* SDM, "TSC/MTC Alignment Packet": the crystal's count, and the TSC ticks since it last changed. */
static void take_tma(struct packet_clock *clock, uint64_t payload)
{
	uint64_t ctc = payload & 0xffff, fast_counter = payload >> 24 & 0x1ff;
	uint64_t into_period = ctc & ((1U << clock->mtc_shift) - 1);

	if (!clock->awaits_tma || !clock->period)
		return;
	clock->anchor_tsc = clock->packet_tsc - fast_counter -
			    (uint64_t)(((unsigned __int128)into_period * clock->period) >>
				       (PERIOD_SHIFT + clock->mtc_shift));
	clock->periods = 0;
	clock->last_mtc = ctc >> clock->mtc_shift;
	clock->anchored = clock->fresh = true;
	clock->awaits_tma = false;
}

bool packet_clock_take(struct packet_clock *clock, const struct packet *packet, struct tick *out)
{
	switch (packet->type) {
	case PACKET_TSC:
		if (!take_tsc(clock, packet->payload))
			return false;
		break;
	case PACKET_MTC:
		if (!clock->anchored)
			return false;
		packet_clock_mtc(clock, packet->payload);
		clock->fresh = true;
		break;
	case PACKET_CYC:
		*out = (struct tick){ .tsc = packet_clock_cyc(clock, packet->payload),
				      .kind = TICK_ESTIMATE };
		return clock->cycle_scale;
	case PACKET_TMA:
		take_tma(clock, packet->payload);
		return false;
	default:
		if (packet->payload & 0xff)
			clock->cycle_scale = ((uint64_t)clock->nominal_ratio << CYCLE_SCALE_SHIFT) /
					     (packet->payload & 0xff);
		return false;
	}
	*out = (struct tick){ .tsc = clock->tsc, .kind = TICK_LOOSE };
	return true;
}
