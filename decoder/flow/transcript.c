#include "decoder/flow/transcript.h"

#include "bundle/psb.h"
#include "bundle/search.h"

#define LABEL_BITS 28
#define RESTART_MAX_BYTES 64

#define OPCODE_TSC 0x19
#define OPCODE_MODE 0x99
#define OPCODE_PSBEND 0x2302
#define OPCODE_LONG_TNT 0xa302
#define OPCODE_FULL_IP 0xc0

/* The packet that ends at `original_end` starts, with its label, at `offset`. */
struct place {
	const uint8_t *original_end;
	size_t offset;
};

void transcript_init(struct transcript *transcript)
{
	*transcript = (struct transcript){ g_byte_array_new(),
					   g_array_new(FALSE, FALSE, sizeof(struct place)), NULL };
}

void transcript_clear(struct transcript *transcript)
{
	g_byte_array_unref(transcript->bytes);
	g_array_unref(transcript->places);
}

static void put(GByteArray *out, uint64_t value, size_t size)
{
	g_byte_array_append(out, to_le64(value).bytes, size);
}

static void put_address(GByteArray *out, enum packet_type type, bool has_ip, uint64_t ip)
{
	static const uint8_t opcodes[] = {
		[PACKET_TIP] = 0x0d, [PACKET_PGE] = 0x11, [PACKET_PGD] = 0x01, [PACKET_FUP] = 0x1d
	};

	put(out, opcodes[type] | (has_ip ? OPCODE_FULL_IP : 0), 1);
	put(out, ip, has_ip ? sizeof(ip) : 0);
}

static void put_label(const struct transcript *transcript, GByteArray *out, struct label label)
{
	uint64_t time = (uint64_t)(label.any_packet - transcript->origin) << LABEL_BITS |
			(label.branch_packet - transcript->origin);

	put(out, time << 8 | OPCODE_TSC, 8);
}

struct label transcript_label(const struct transcript *transcript, uint64_t time)
{
	return (struct label){ transcript->origin + (time >> LABEL_BITS),
			       transcript->origin + (time & ((1U << LABEL_BITS) - 1)) };
}

bool label_is_final(struct label label, const struct segment *segment)
{
	return label.any_packet > segment->end;
}

static void begin_place(struct transcript *transcript, const uint8_t *original_end)
{
	g_array_append_vals(transcript->places, &(struct place){ original_end, transcript->bytes->len }, 1);
}

static void put_packet(GByteArray *out, const struct flow_packet *next, const struct feed *feed)
{
	if (next->packet.type >= PACKET_TIP && next->packet.type <= PACKET_FUP)
		put_address(out, next->packet.type, next->has_ip, next->ip);
	else
		g_byte_array_append(out, feed->packet, next->packet.size_bytes);
}

struct scribe {
	struct label label;
	struct packet previous;
	uint8_t mode;
	bool fup_is_claimed;
};

/* libipt 2.0 does not know event trace. What an event did to the flow is in the other packets. */
static bool is_left_out(const struct scribe *scribe, const struct flow_packet *next)
{
	if (next->packet.type == PACKET_FUP)
		return scribe->previous.type == PACKET_CFE && packet_claims_fup(&scribe->previous);
	return next->packet.type == PACKET_CFE;
}

static void transcribe(struct transcript *transcript, struct scribe *scribe, const struct flow_packet *next,
		       const struct feed *scout)
{
	enum packet_type type = next->packet.type;
	bool ends_interrupt = scribe->previous.type == PACKET_FUP && !scribe->fup_is_claimed;

	begin_place(transcript, scout->at);
	scribe->label.any_packet = scout->at;
	if (type == PACKET_TNT || (type == PACKET_TIP && !ends_interrupt))
		scribe->label.branch_packet = scout->at;
	put_label(transcript, transcript->bytes, scribe->label);
	if (scout->mode != scribe->mode && (type == PACKET_TIP || type == PACKET_PGE)) {
		put(transcript->bytes, OPCODE_MODE | scout->mode << 8, 2);
		scribe->mode = scout->mode;
	}
	put_packet(transcript->bytes, next, scout);
}

void transcript_write(struct transcript *transcript, const struct feed *feed, const struct segment *segment)
{
	struct feed scout = feed_scout(feed);
	struct scribe scribe = { .label = { feed->at, feed->at }, .mode = feed->mode };
	struct flow_packet next;

	transcript->origin = feed->at;
	g_array_set_size(transcript->places, 0);
	memset(g_byte_array_set_size(transcript->bytes, RESTART_MAX_BYTES)->data, 0, RESTART_MAX_BYTES);
	for (bool was_in_guest = scout.in_guest; (next = feed_next(&scout)).packet.size_bytes;
	     was_in_guest = scout.in_guest) {
		if (!(was_in_guest && scout.in_guest) && !is_left_out(&scribe, &next))
			transcribe(transcript, &scribe, &next, &scout);
		scribe.fup_is_claimed = packet_claims_fup(&scribe.previous);
		scribe.previous = next.packet;
	}
	begin_place(transcript, segment->end + 1);
	if (segment->has_next_ip && next.packet.type == PACKET_CUT) {
		put_label(transcript, transcript->bytes,
			  (struct label){ segment->end + 1, scribe.label.branch_packet });
		put_address(transcript->bytes, PACKET_FUP, true, segment->next_ip);
		put_address(transcript->bytes, PACKET_PGD, false, 0);
	}
}

size_t transcript_restart(struct transcript *transcript, const struct feed *feed, bool running, uint64_t ip,
			  uint64_t bits)
{
	const struct place *places = (const struct place *)transcript->places->data;
	size_t end =
		places[FIRST_WHERE(i, transcript->places->len, places[i].original_end > feed->at)].offset;
	g_autoptr(GByteArray) psb = g_byte_array_sized_new(RESTART_MAX_BYTES);

	put(psb, 0, 2); /* so that what came before cannot lengthen the pattern */
	put(psb, 0x8202820282028202, PSB_BYTES / 2);
	put(psb, 0x8202820282028202, PSB_BYTES / 2);
	put_label(transcript, psb, (struct label){ feed->at, feed->at });
	put(psb, OPCODE_MODE | feed->mode << 8, 2);
	if (running)
		put_address(psb, PACKET_FUP, true, ip);
	put(psb, OPCODE_PSBEND, 2);
	if (bits > 1)
		put(psb, OPCODE_LONG_TNT | bits << 16, 8);
	memcpy(transcript->bytes->data + end - psb->len, psb->data, psb->len);
	return end - psb->len + 2;
}
