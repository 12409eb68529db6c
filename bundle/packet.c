#include "bundle/packet.h"

#include "bundle/psb.h"

#define CYC_MAX_BYTES 10
#define FUP_FOLLOWS 0x80
#define MODE_TSX_ABORT 2

struct shape {
	uint8_t type;
	uint8_t size_bytes;
};

/* By the byte after OPCODE_EXTENDED. */
static const struct shape extended_shapes[256] = {
	[0x82] = { PACKET_PSB, PSB_BYTES }, [0x23] = { PACKET_PSBEND, 2 }, [0xf3] = { PACKET_OVF, 2 },
	[0xa3] = { PACKET_TNT, 8 },	    [0x43] = { PACKET_PIP, 8 },	   [0x03] = { PACKET_CBR, 4 },
	[0x73] = { PACKET_TMA, 7 },	    [0xc8] = { PACKET_VMCS, 7 },   [0x83] = { PACKET_STOP, 2 },
	[0xc3] = { PACKET_MNT, 11 },	    [0x12] = { PACKET_PTW, 6 },	   [0x92] = { PACKET_PTW, 6 },
	[0x32] = { PACKET_PTW, 10 },	    [0xb2] = { PACKET_PTW, 10 },   [0x62] = { PACKET_EXSTOP, 2 },
	[0xe2] = { PACKET_EXSTOP, 2 },	    [0xc2] = { PACKET_MWAIT, 10 }, [0x22] = { PACKET_PWRE, 4 },
	[0xa2] = { PACKET_PWRX, 7 },	    [0x13] = { PACKET_CFE, 4 },	   [0x53] = { PACKET_EVD, 11 },
};

static struct shape basic_shape(uint8_t opcode)
{
	/* By the top three bits; 0 is reserved. */
	static const uint8_t ip_packet_bytes[8] = { 1, 3, 5, 7, 7, 0, 9, 0 };
	static const uint8_t ip_packet_types[32] = {
		[0x0d] = PACKET_TIP,
		[0x11] = PACKET_PGE,
		[0x01] = PACKET_PGD,
		[0x1d] = PACKET_FUP,
	};

	switch (opcode) {
	case 0x00:
		return (struct shape){ PACKET_PAD, 1 };
	case 0x19:
		return (struct shape){ PACKET_TSC, 8 };
	case 0x59:
		return (struct shape){ PACKET_MTC, 2 };
	case 0x99:
		return (struct shape){ PACKET_MODE, 2 };
	case 0xd9:
		return (struct shape){ PACKET_TRIG, 3 };
	default:
		return (struct shape){ ip_packet_types[opcode & 0x1f], ip_packet_bytes[opcode >> 5] };
	}
}

static struct packet cyc_parse(struct bytes bytes)
{
	struct packet packet = { PACKET_CYC, bytes.data[0], 1, bytes.data[0] >> 3 };

	for (bool more = bytes.data[0] & 4; more; more = bytes.data[packet.size_bytes++] & 1) {
		if (packet.size_bytes == bytes.size)
			return (struct packet){ .type = PACKET_CUT };
		if (packet.size_bytes == CYC_MAX_BYTES)
			return (struct packet){ .type = PACKET_BAD };
		packet.payload |= (uint64_t)(bytes.data[packet.size_bytes] >> 1)
				  << (7 * packet.size_bytes - 2);
	}
	return packet;
}

/* Up to 8 of the first `size` bytes. */
static uint64_t payload_of(struct bytes rest, size_t size)
{
	uint64_t payload = 0;

	if (G_LIKELY(rest.size >= sizeof(payload)))
		return load_le64(rest.data) & (size < sizeof(payload) ? (1ULL << 8 * size) - 1 : UINT64_MAX);
	while (size--)
		payload = payload << 8 | rest.data[size];
	return payload;
}

struct packet packet_parse(struct bytes bytes)
{
	if (bytes.size == 0 || (bytes.size == 1 && bytes.data[0] == OPCODE_EXTENDED))
		return (struct packet){ .type = PACKET_CUT };

	uint8_t first = bytes.data[0];

	if (first > OPCODE_EXTENDED && !(first & 1))
		return (struct packet){ PACKET_TNT, first, 1, first >> 1 };
	if (first == 0 && bytes.size >= sizeof(uint64_t))
		return (struct packet){ .type = PACKET_PAD, .size_bytes = padding_bytes(bytes.data) };
	if ((first & 3) == 3)
		return cyc_parse(bytes);

	size_t opcode_bytes = first == OPCODE_EXTENDED ? 2 : 1;
	struct shape shape = first == OPCODE_EXTENDED ? extended_shapes[bytes.data[1]] : basic_shape(first);
	struct packet packet = { shape.type, bytes.data[opcode_bytes - 1], shape.size_bytes, 0 };

	if (shape.type == PACKET_BAD || shape.size_bytes == 0)
		return (struct packet){ .type = PACKET_BAD };
	if (shape.size_bytes > bytes.size)
		return (struct packet){ .type = PACKET_CUT };
	packet.payload = payload_of((struct bytes){ bytes.data + opcode_bytes, bytes.size - opcode_bytes },
				    shape.size_bytes - opcode_bytes);
	if ((packet.type == PACKET_TNT && !packet.payload) ||
	    (packet.type == PACKET_PSB && psb_find((struct bytes){ bytes.data, PSB_BYTES }) != 0))
		return (struct packet){ .type = PACKET_BAD };
	return packet;
}

bool packet_ip(const struct packet *packet, uint64_t *last_ip)
{
	unsigned int bits = 8 * (packet->size_bytes - 1);

	if (bits == 0)
		return false;
	if (packet->opcode >> 5 == 3)
		*last_ip = (int64_t)(packet->payload << 16) >> 16;
	else
		*last_ip = (bits < 64 ? *last_ip >> bits << bits : 0) | packet->payload;
	return true;
}

/* SDM, "Control Flow Event Packet": the events that interrupt. Their FUP is the one that the interrupt has
 * anyway. */
static bool cfe_interrupts(uint64_t payload)
{
	enum {
		INTR = 1,
		SMI = 3,
		INIT = 6,
		VMEXIT = 8,
		VMEXIT_INTR = 9,
		SHUTDOWN = 10,
		UINTR = 12
	};

	return 1U << (payload & 0x1f) & (1U << INTR | 1U << SMI | 1U << INIT | 1U << VMEXIT |
					 1U << VMEXIT_INTR | 1U << SHUTDOWN | 1U << UINTR);
}

bool packet_claims_fup(const struct packet *packet)
{
	switch (packet->type) {
	case PACKET_OVF:
		return true;
	case PACKET_MODE:
		return !(packet->payload & MODE_TSX_ABORT);
	case PACKET_PTW:
	case PACKET_EXSTOP:
		return packet->opcode & FUP_FOLLOWS;
	case PACKET_CFE:
		return (packet->payload & FUP_FOLLOWS) && !cfe_interrupts(packet->payload);
	default:
		return false;
	}
}
