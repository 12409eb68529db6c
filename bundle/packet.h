/* Intel PT packets (Intel SDM, volume 3C, "Trace Packets and Data Types"): their types and payloads. */
#pragma once

#include "bundle/reader.h"

/* For code that cannot afford packet_parse(). An extended opcode is its two bytes in little-endian order. */
#define OPCODE_EXTENDED 0x02
#define OPCODE_TIP 0x0d /* in the low five bits */
#define OPCODE_MTC 0x59
#define OPCODE_PIP 0x4302
#define OPCODE_OVF 0xf302
#define MTC_BYTES 2
#define PIP_BYTES 8

enum packet_type {
	PACKET_BAD, /* no packet starts with these bytes */
	PACKET_CUT, /* the bytes end inside it */
	PACKET_PAD, /* or several */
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

/* How many of the next 7 bytes are PADs. It reads 8. */
static inline size_t padding_bytes(const uint8_t *bytes)
{
	return (unsigned int)__builtin_ctzll(load_le64(bytes) | 1ULL << 56) / 8;
}

/* The packet at the start of `bytes`. */
struct packet packet_parse(struct bytes bytes);

/* Expands an address against `*last_ip`, in place. Returns false if the packet has none. */
bool packet_ip(const struct packet *packet, uint64_t *last_ip);

/* Whether the next FUP only gives this packet's address, and is no interrupt. */
bool packet_claims_fup(const struct packet *packet);

/* In the payload of a PIP: a virtual machine is running. */
#define PIP_NON_ROOT 1
