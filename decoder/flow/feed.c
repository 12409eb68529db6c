#include "decoder/flow/feed.h"

/* The CPU drops an MTC now and then, but not this many in a row without an OVF. */
#define MTC_SILENCE_PERIODS 32
#define MTC_TURN_PERIODS 256

/* Erratum SKD007: an OVF can overwrite the tail of a CYC, whose last byte then is the OVF's first. */
static struct packet parse_at(const struct feed *feed, const uint8_t *at, const uint8_t *end)
{
	struct packet packet = packet_parse((struct bytes){ at, end - at });
	const uint8_t *next = at + packet.size_bytes;

	if (packet.type == PACKET_CYC && feed->habits->errata.skd007 && packet.size_bytes > 1 && next < end &&
	    packet_parse((struct bytes){ next - 1, 2 }).type == PACKET_OVF)
		return (struct packet){ .type = PACKET_PAD, .size_bytes = packet.size_bytes - 1 };
	/* Erratum SKZ84: in a guest, a stray byte may follow a TMA. No packet of the host's starts so soon.
	 */
	if (packet.type == PACKET_BAD && feed->in_guest && feed->habits->errata.skz84)
		return (struct packet){ .type = PACKET_PAD, .size_bytes = 1 };
	return packet;
}

/* A guest's TSC has an offset. MTC packets go on counting the host's crystal. */
static bool tells_time(const struct packet *packet, bool in_guest)
{
	if (packet->type == PACKET_TSC || packet->type == PACKET_TMA)
		return !in_guest;
	return packet->type == PACKET_MTC || packet->type == PACKET_CYC || packet->type == PACKET_CBR;
}

/* A look ahead at the time alone. */
struct time_scout {
	const uint8_t *at;
	struct packet_clock clock;
	bool in_guest;
};

static struct time_scout time_scout_of(const struct feed *feed)
{
	return (struct time_scout){ feed->at, feed->clock, feed->in_guest };
}

/* Sets `tick` if the packet tells the time, or if there is none: that reads as the end of the unit. */
static struct packet time_scout_next(struct time_scout *scout, const struct feed *feed, struct tick *tick)
{
	struct packet packet = parse_at(feed, scout->at, feed->end);

	scout->at += packet.size_bytes ?: 1;
	if (packet.type == PACKET_PIP)
		scout->in_guest = packet.payload & PIP_NON_ROOT;
	if (tells_time(&packet, scout->in_guest))
		packet_clock_take(&scout->clock, &packet, tick);
	if (packet.size_bytes == 0)
		*tick = (struct tick){ .tsc = scout->clock.limit_tsc, .kind = TICK_FIRM };
	return packet;
}

/*
 * An overflow takes MTC packets with it, and their payload repeats. So those that follow count only if the
 * next TSC leaves no room for a whole turn.
 */
static void check_mtc_after_overflow(struct feed *feed)
{
	struct time_scout scout = time_scout_of(feed);
	struct tick tick = { .kind = TICK_ESTIMATE };
	uint64_t counted_tsc;

	if (!feed->clock.anchored || (feed->mtc_checked_to && feed->at < feed->mtc_checked_to))
		return;
	do {
		counted_tsc = scout.clock.tsc;
		time_scout_next(&scout, feed, &tick);
	} while (scout.clock.anchored && tick.kind != TICK_FIRM);
	feed->mtc_checked_to = scout.at;
	if (tick.tsc - counted_tsc >= (MTC_TURN_PERIODS - 1) * (feed->clock.period >> PERIOD_SHIFT))
		feed->clock.anchored = feed->clock.counting = false;
}

/* Returns false for a packet that is to be handed on. */
static bool take_status(struct feed *feed, struct packet *packet)
{
	bool was_in_guest = feed->in_guest;
	struct tick tick;

	switch (packet->type) {
	case PACKET_TSC ... PACKET_CBR:
		if (tells_time(packet, feed->in_guest) && packet_clock_take(&feed->clock, packet, &tick) &&
		    feed->tape)
			tape_tick(feed->tape, tick);
		return true;
	case PACKET_PIP:
		feed->in_guest = packet->payload & PIP_NON_ROOT;
		if (feed->in_guest == was_in_guest || was_in_guest)
			return true;
		*packet = (struct packet){ .type = PACKET_PGD, .size_bytes = 1 };
		return false;
	case PACKET_MODE:
		if (MODE_LEAF(packet->payload) != MODE_LEAF_EXEC)
			return false;
		feed->mode = packet->payload & (MODE_EXEC_64 | MODE_EXEC_32);
		return true;
	case PACKET_OVF:
		feed->last_ip = 0;
		feed->clock.fresh = false;
		check_mtc_after_overflow(feed);
		return false;
	case PACKET_PAD:
	case PACKET_VMCS:
	case PACKET_MNT:
	case PACKET_MWAIT:
	case PACKET_EVD:
	case PACKET_TRIG:
		return true;
	default:
		return false;
	}
}

struct flow_packet feed_next(struct feed *feed)
{
	struct flow_packet next = {};

	do {
		feed->packet = feed->at;
		next.packet = parse_at(feed, feed->at, feed->segment_end);
		feed->at += next.packet.size_bytes;
	} while (take_status(feed, &next.packet));
	if (next.packet.type >= PACKET_TIP && next.packet.type <= PACKET_FUP) {
		next.has_ip = packet_ip(&next.packet, &feed->last_ip);
		next.ip = next.has_ip ? feed->last_ip : 0;
	}
	return next;
}

bool feed_synchronise(struct feed *feed, const struct psb_status *status)
{
	enum packet_type type;

	feed->at += MIN(PSB_BYTES, feed->segment_end - feed->at);
	feed->last_ip = 0;
	feed->in_guest = status->in_guest;
	feed->tape->synchronising = true;
	do
		type = feed_next(feed).packet.type;
	while (type == PACKET_FUP || type == PACKET_MODE);
	feed->tape->synchronising = false;
	if (type != PACKET_PSBEND)
		feed_unread(feed);

	struct feed scout = feed_scout(feed);

	/* Erratum BDM70: a PSB+ just before tracing starts has the address already. */
	return status->has_ip && feed_next(&scout).packet.type != PACKET_PGE;
}

uint64_t feed_safe_before(const struct feed *feed, uint64_t tsc)
{
	uint64_t margin = MTC_SILENCE_PERIODS * ((feed->clock.period >> PERIOD_SHIFT) + 1);

	if (tsc > feed->clock.limit_tsc)
		return UINT64_MAX;
	return feed->clock.fresh && tsc > margin ? tsc - margin : 0;
}

static void find_next_time(struct feed *feed)
{
	struct time_scout scout = time_scout_of(feed);
	struct tick tick = { .kind = TICK_ESTIMATE };

	feed->next_time.last_break = NULL;
	while (tick.kind == TICK_ESTIMATE) {
		struct packet packet = time_scout_next(&scout, feed, &tick);

		if (packet.type == PACKET_PGD || packet.type == PACKET_OVF || packet.size_bytes == 0)
			feed->next_time.last_break = scout.at;
	}
	feed->next_time.at = scout.at;
	feed->next_time.tsc = tick.tsc;
}

struct horizon feed_horizon(struct feed *feed, uint64_t concern_tsc)
{
	if (feed->clock.tsc < feed_safe_before(feed, concern_tsc))
		return (struct horizon){ feed->clock.tsc, false };
	if (!feed->next_time.at || feed->next_time.at <= feed->at)
		find_next_time(feed);
	return (struct horizon){ feed->next_time.tsc,
				 !feed->next_time.last_break || feed->next_time.last_break <= feed->at };
}
