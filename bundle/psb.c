#include "bundle/psb.h"

#include "bundle/packet.h"

#define PSB_PAIR "\x02\x82"
#define PSB_PATTERN PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR
/* A payload has at most 8 bytes. */
#define PAYLOAD_MAX_PAIRS 4
#define BLOCK_BYTES 128
/* A PSB covers a whole 32-bit lane wherever it lies, in one of two phases. */
#define IS_PSB_LANE(lane) (((lane) == 0x82028202) | ((lane) == 0x02820282))
#define LANE_BYTES 4

typedef uint32_t lanes __attribute__((vector_size(16), aligned(1), may_alias));

static bool may_hold_psb(const uint8_t *block)
{
	lanes found = {};

#pragma GCC unroll 8
	for (size_t i = 0; i < BLOCK_BYTES; i += sizeof(lanes)) {
		lanes words = *(const lanes *)(block + i);

		found |= IS_PSB_LANE(words);
	}
	return found[0] | found[1] | found[2] | found[3];
}

/* The first PSB whose first whole lane is in the block at `offset`. */
static size_t block_search(struct bytes bytes, size_t offset)
{
	size_t end = MIN(offset + BLOCK_BYTES, bytes.size / LANE_BYTES * LANE_BYTES);

	for (size_t lane = offset; lane < end; lane += LANE_BYTES) {
		if (!IS_PSB_LANE(load_le32(bytes.data + lane)))
			continue;
		for (size_t at = lane - MIN(lane, LANE_BYTES - 1); at <= lane; at++)
			if (bytes.size - at >= PSB_BYTES &&
			    memcmp(bytes.data + at, PSB_PATTERN, PSB_BYTES) == 0)
				return at;
	}
	return bytes.size;
}

/* Few branches matter twice here: the recorder traces itself doing this. */
static size_t pattern_find(struct bytes bytes)
{
	size_t found = bytes.size;

	for (size_t offset = 0; found == bytes.size && offset < bytes.size; offset += BLOCK_BYTES)
		if (bytes.size - offset < BLOCK_BYTES || may_hold_psb(bytes.data + offset))
			found = block_search(bytes, offset);
	return found;
}

size_t psb_find(struct bytes bytes)
{
	size_t offset = pattern_find(bytes);

	/* The packet before may end in the same pair of bytes: the PSB is the end of the run. */
	for (int i = 0; i < PAYLOAD_MAX_PAIRS && bytes.size - offset >= PSB_BYTES + 2 &&
			memcmp(bytes.data + offset + PSB_BYTES, PSB_PAIR, 2) == 0;
	     i++)
		offset += 2;
	return offset;
}

bool psb_parse(struct bytes bytes, struct psb_status *out)
{
	struct reader r = reader_over(bytes, "PSB+");

	*out = (struct psb_status){};
	reader_bytes(&r, PSB_BYTES);
	while (r.offset < PSB_PLUS_MAX_BYTES) {
		struct packet packet = packet_parse((struct bytes){ bytes.data + r.offset, reader_left(&r) });

		switch (packet.type) {
		case PACKET_CUT:
			return false;
		case PACKET_TSC:
			out->has_tsc = true;
			out->tsc = packet.payload;
			break;
		case PACKET_FUP:
			out->has_ip = packet_ip(&packet, &out->ip);
			break;
		case PACKET_PIP:
			out->in_guest = packet.payload & PIP_NON_ROOT;
			break;
		case PACKET_PAD:
		case PACKET_MODE:
		case PACKET_TMA:
		case PACKET_MTC:
		case PACKET_CYC:
		case PACKET_CBR:
		case PACKET_VMCS:
		case PACKET_MNT:
			break;
		default:
			if (out->in_guest)
				*out = (struct psb_status){ .in_guest = true };
			out->size_bytes = packet.type == PACKET_PSBEND ? r.offset + packet.size_bytes : 0;
			return true;
		}
		reader_bytes(&r, packet.size_bytes);
	}
	return true;
}
