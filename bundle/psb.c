#include "bundle/psb.h"

#include "bundle/packet.h"

#define PSB_PAIR "\x02\x82"
#define PSB_PATTERN PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR PSB_PAIR
/* A payload has at most 8 bytes. */
#define PAYLOAD_MAX_PAIRS 4

size_t psb_find(struct bytes bytes)
{
	const uint8_t *found = bytes.size ? memmem(bytes.data, bytes.size, PSB_PATTERN, PSB_BYTES) : NULL;

	if (!found)
		return bytes.size;

	size_t offset = found - bytes.data;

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

	*out = (struct psb_status){ 0 };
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
			return true;
		}
		reader_bytes(&r, packet.size_bytes);
	}
	return true;
}
