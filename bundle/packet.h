/* Intel PT packets (Intel SDM, volume 3C, "Trace Packets and Data Types"): their types and payloads. */
#pragma once

#include "bundle/reader.h"

enum packet_type {
	PACKET_BAD, /* no packet starts with these bytes */
	PACKET_CUT, /* the bytes end inside it */
	PACKET_PAD,
	PACKET_TNT, /* payload: the bits, oldest first, below a leading 1 */
	PACKET_TIP, /* payload of these four: see packet_ip() */
	PACKET_PGE,
	PACKET_PGD,
	PACKET_FUP,
	PACKET_MODE,
	PACKET_PIP,
	PACKET_PSB,
	PACKET_PSBEND,
	PACKET_TSC,
	PACKET_TMA,
	PACKET_MTC,
	PACKET_CYC, /* payload: the cycles */
	PACKET_CBR,
	PACKET_OVF,
	PACKET_VMCS,
	PACKET_STOP,
	PACKET_MNT,
	PACKET_PTW,
	PACKET_EXSTOP,
	PACKET_MWAIT,
	PACKET_PWRE,
	PACKET_PWRX,
	PACKET_CFE,
	PACKET_EVD,
	PACKET_TRIG,
};

struct packet {
	enum packet_type type;
	uint8_t opcode; /* its last byte, which holds flags in some types */
	uint32_t size_bytes;
	uint64_t payload; /* up to the first 8 bytes after the opcode */
};

/* The packet at the start of `bytes`. */
struct packet packet_parse(struct bytes bytes);

/* Expands an address against `*last_ip`, in place. Returns false if the packet has none. */
bool packet_ip(const struct packet *packet, uint64_t *last_ip);

/* Whether the next FUP only gives this packet's address, and is no interrupt. */
bool packet_claims_fup(const struct packet *packet);

/* In the payload of a PIP: a virtual machine is running. */
#define PIP_NON_ROOT 1
