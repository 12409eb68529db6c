/*
 * Spells events as packets (Intel SDM, volume 3C, "Trace Packets and Data Types").
 *
 * Decoders place an event between the timing packets on either side of it, so every call here first
 * writes the timing packets that have come due.
 */
#pragma once

#include <stdint.h>

#include "tools/vm/plugin/output.h"

enum ip_packet {
	PACKET_TIP = 0x0d,
	PACKET_TIP_PGE = 0x11,
	PACKET_FUP = 0x1d,
};

enum execution_mode {
	MODE_64_BIT = 1,
	MODE_32_BIT = 2,
};

struct packets {
	struct output output;
	uint64_t control;
	uint64_t last_ip;
	uint64_t last_mtc;
	uint64_t last_cyc_tsc;
	unsigned int tnt_bits;
	unsigned int tnt_count;
	bool overflowing;
	bool awaits_target; /* the last FUP has not had its TIP or TIP.PGD yet */
};

/* What a PSB+ restates. */
struct trace_status {
	uint64_t cr3;
	/* The rest counts only if `traced`. */
	bool traced;
	enum execution_mode mode;
	uint64_t ip;
};

void packets_start(struct packets *packets, uint64_t control, uint64_t cr3);
void packets_stop(struct packets *packets);

void packets_branch(struct packets *packets, bool taken);
void packets_mode(struct packets *packets, enum execution_mode mode);
void packets_ip(struct packets *packets, enum ip_packet kind, uint64_t ip);
void packets_interrupt(struct packets *packets, uint64_t from_ip);
void packets_disable(struct packets *packets);
void packets_paging(struct packets *packets, uint64_t cr3);

bool packets_psb_due(const struct packets *packets);
void packets_psb(struct packets *packets, const struct trace_status *status);

/* Between these two calls all packets are lost, as when the CPU's internal buffer overflows. */
void packets_begin_overflow(struct packets *packets);
void packets_end_overflow(struct packets *packets);
