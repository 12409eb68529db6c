#include "tools/vm/plugin/packets.h"

#include "tools/vm/plugin/control.h"
#include "tools/vm/plugin/guest.h"

/* Opcodes, first byte lowest. */
enum {
	OPCODE_PAD = 0x00,
	OPCODE_TIP_PGD = 0x01,
	OPCODE_CYC = 0x03,
	OPCODE_TSC = 0x19,
	OPCODE_MTC = 0x59,
	OPCODE_MODE = 0x99,
	OPCODE_CBR = 0x0302,
	OPCODE_PSBEND = 0x2302,
	OPCODE_PIP = 0x4302,
	OPCODE_TMA = 0x7302,
	OPCODE_OVF = 0xf302,
};
#define HALF_A_PSB UINT64_C(0x8202820282028202)

enum {
	SHORT_TNT_BITS = 6,
	LINE_BYTES = 16,
	/* Well under the 256 periods after which an MTC's payload repeats. */
	LONGEST_MTC_RUN = 100,
};

/* Differs from every address in its upper bits, so the next IP is written whole. */
#define UNKNOWN_IP (UINT64_C(1) << 62)

/* Silicon pads often. Keeping packets within 16-byte lines gives a like share of PAD. */
static void write_packet(struct packets *packets, uint64_t bytes, unsigned int size)
{
	unsigned int room = LINE_BYTES - packets->output.offset % LINE_BYTES;

	if (packets->overflowing)
		return;
	if (size > room)
		output_write(&packets->output, OPCODE_PAD, room);
	output_write(&packets->output, bytes, size);
}

static void flush_tnt(struct packets *packets)
{
	if (packets->tnt_count)
		write_packet(packets, (1u << packets->tnt_count | packets->tnt_bits) << 1, 1);
	packets->tnt_count = 0;
	packets->tnt_bits = 0;
}

static void write_cyc(struct packets *packets, uint64_t tsc)
{
	if (!(packets->control & CONTROL_CYC) || tsc <= packets->last_cyc_tsc)
		return;

	uint64_t cycles = tsc - packets->last_cyc_tsc;
	uint64_t bytes = OPCODE_CYC | (cycles > 0x1f) << 2 | (cycles & 0x1f) << 3;
	unsigned int size = 1;

	for (cycles >>= 5; cycles; cycles >>= 7)
		bytes |= ((cycles > 0x7f) | (cycles & 0x7f) << 1) << 8 * size++;
	write_packet(packets, bytes, size);
	packets->last_cyc_tsc = tsc;
}

static uint64_t mtc_at(const struct packets *packets, uint64_t tsc)
{
	return tsc / TSC_PER_CRYSTAL_TICK >> control_mtc_period(packets->control);
}

static void write_tsc(struct packets *packets, uint64_t tsc)
{
	uint64_t crystal = tsc / TSC_PER_CRYSTAL_TICK;
	uint64_t fast_counter = tsc % TSC_PER_CRYSTAL_TICK;

	write_cyc(packets, tsc);
	packets->last_mtc = mtc_at(packets, tsc);
	if (!(packets->control & CONTROL_TSC))
		return;
	write_packet(packets, OPCODE_TSC | tsc << 8, 8);
	if (packets->control & CONTROL_MTC)
		write_packet(packets, OPCODE_TMA | (crystal & 0xffff) << 16 | fast_counter << 40, 7);
}

static void write_cbr(struct packets *packets)
{
	write_packet(packets, OPCODE_CBR | core_bus_ratio << 16, 4);
}

static void write_next_mtc(struct packets *packets)
{
	uint64_t mtc = ++packets->last_mtc;

	write_cyc(packets, (mtc << control_mtc_period(packets->control)) * TSC_PER_CRYSTAL_TICK);
	write_packet(packets, OPCODE_MTC | (mtc & 0xff) << 8, 2);
}

/* Returns the time. A long silence reads as a sleep: one MTC closes the past, then a TSC skips ahead. */
static uint64_t write_due_mtcs(struct packets *packets)
{
	uint64_t tsc = guest_tsc();
	uint64_t mtc = mtc_at(packets, tsc);

	if (!(packets->control & CONTROL_MTC) || mtc <= packets->last_mtc)
		return tsc;
	/* A CPU does not sleep between a FUP and its TIP, and perf refuses a TSC there. */
	if (packets->awaits_target && mtc - packets->last_mtc > LONGEST_MTC_RUN)
		return packets->last_cyc_tsc;
	flush_tnt(packets);
	write_next_mtc(packets);
	if (mtc - packets->last_mtc > LONGEST_MTC_RUN)
		write_tsc(packets, tsc);
	while (packets->last_mtc < mtc)
		write_next_mtc(packets);
	return tsc;
}

/* Writes all that must precede a packet other than TNT, and returns the time. */
static uint64_t catch_up(struct packets *packets)
{
	flush_tnt(packets);

	uint64_t tsc = write_due_mtcs(packets);

	write_cyc(packets, tsc);
	return tsc;
}

static void write_mode(struct packets *packets, enum execution_mode mode)
{
	write_packet(packets, OPCODE_MODE | mode << 8, 2);
}

static void write_ip(struct packets *packets, enum ip_packet kind, uint64_t ip)
{
	uint64_t changed = ip ^ packets->last_ip;
	unsigned int words = changed >> 32 ? 3 : changed >> 16 ? 2 : 1;

	write_packet(packets, kind | words << 5 | ip << 8, 1 + 2 * words);
	packets->last_ip = ip;
}

static void write_pip(struct packets *packets, uint64_t cr3)
{
	/* The low 12 bits are the PCID, not part of the address. */
	write_packet(packets, OPCODE_PIP | (cr3 & ~UINT64_C(0xfff)) >> 5 << 17, 8);
}

void packets_start(struct packets *packets, uint64_t control, uint64_t cr3)
{
	uint64_t tsc = guest_tsc();

	packets->control = control;
	packets->last_cyc_tsc = tsc;
	packets->last_mtc = mtc_at(packets, tsc);
	output_start(&packets->output, control & CONTROL_TOPA);
	if (packets->output.bytes_since_psb == 0) {
		packets_psb(packets, &(struct trace_status){ .cr3 = cr3, .mode = MODE_64_BIT });
		return;
	}
	write_tsc(packets, tsc);
	write_cbr(packets);
}

void packets_stop(struct packets *packets)
{
	flush_tnt(packets);
	write_due_mtcs(packets);
	while (packets->output.offset % LINE_BYTES)
		output_write(&packets->output, OPCODE_PAD, 1);
	output_stop(&packets->output);
}

void packets_branch(struct packets *packets, bool taken)
{
	uint64_t tsc = write_due_mtcs(packets);

	if (!packets->tnt_count)
		write_cyc(packets, tsc);
	packets->tnt_bits = packets->tnt_bits << 1 | taken;
	if (++packets->tnt_count == SHORT_TNT_BITS)
		flush_tnt(packets);
}

void packets_mode(struct packets *packets, enum execution_mode mode)
{
	catch_up(packets);
	write_mode(packets, mode);
}

void packets_ip(struct packets *packets, enum ip_packet kind, uint64_t ip)
{
	catch_up(packets);
	write_ip(packets, kind, ip);
	packets->awaits_target = false;
}

void packets_interrupt(struct packets *packets, uint64_t from_ip)
{
	packets_ip(packets, PACKET_FUP, from_ip);
	packets->awaits_target = true;
}

void packets_disable(struct packets *packets)
{
	catch_up(packets);
	write_packet(packets, OPCODE_TIP_PGD, 1);
	packets->awaits_target = false;
}

void packets_paging(struct packets *packets, uint64_t cr3)
{
	catch_up(packets);
	write_pip(packets, cr3);
}

bool packets_psb_due(const struct packets *packets)
{
	return !packets->output.stopped &&
	       packets->output.bytes_since_psb >= control_psb_period_bytes(packets->control);
}

void packets_psb(struct packets *packets, const struct trace_status *status)
{
	uint64_t tsc = catch_up(packets);

	packets->output.bytes_since_psb = 0;
	packets->last_ip = 0;
	write_packet(packets, HALF_A_PSB, 8);
	output_write(&packets->output, HALF_A_PSB, 8);
	if (status->traced) {
		write_mode(packets, status->mode);
		write_ip(packets, PACKET_FUP, status->ip);
	}
	if (packets->control & CONTROL_KERNEL)
		write_pip(packets, status->cr3);
	write_tsc(packets, tsc);
	write_cbr(packets);
	write_packet(packets, OPCODE_PSBEND, 2);
}

void packets_begin_overflow(struct packets *packets)
{
	flush_tnt(packets);
	packets->overflowing = true;
}

void packets_end_overflow(struct packets *packets)
{
	uint64_t tsc = catch_up(packets);

	packets->overflowing = false;
	packets->last_ip = UNKNOWN_IP;
	write_packet(packets, OPCODE_OVF, 2);
	write_tsc(packets, tsc);
}
