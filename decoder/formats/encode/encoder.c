#include "decoder/formats/encode/encoder.h"

#include "bundle/psb.h"
#include "decoder/formats/append.h"

#define SEGMENT_TARGET_BYTES 4096
/* Below what a chunk can hold. */
#define SEGMENT_MAX_BYTES (1U << 20)
#define SHORT_TNT_FULL (1U << 6)

/* Opcodes, the first byte lowest. */
enum opcode {
	OPCODE_PGD = 0x01,
	OPCODE_TIP = 0x0d,
	OPCODE_PGE = 0x11,
	OPCODE_TSC = 0x19,
	OPCODE_FUP = 0x1d,
	OPCODE_MODE = 0x99,
	OPCODE_CBR = 0x0302,
	OPCODE_PSBEND = 0x2302,
	OPCODE_PTW = 0x3202,
	OPCODE_PSB_PAIR = 0x8202,
	OPCODE_OVF = 0xf302,
};

enum mode_payload {
	MODE_64 = 0x01,
	MODE_32 = 0x02,
	MODE_16 = 0x80, /* stands for the payload 0 */
	MODE_TSX_COMMIT = 0x20,
	MODE_TSX_BEGIN = 0x21,
	MODE_TSX_ABORT = 0x22,
};

static void put(struct encoder *encoder, uint64_t value, size_t size_bytes)
{
	append_le(encoder->out, value, size_bytes);
	encoder->segment_bytes += size_bytes;
}

void encoder_flush(struct encoder *encoder)
{
	if (encoder->bits > 1)
		put(encoder, encoder->bits << 1, 1);
	encoder->bits = 1;
}

static void put_packet(struct encoder *encoder, unsigned int opcode, uint64_t payload, size_t payload_bytes)
{
	encoder_flush(encoder);
	put(encoder, opcode, opcode > UINT8_MAX ? 2 : 1);
	put(encoder, payload, payload_bytes);
}

static void put_address(struct encoder *encoder, enum opcode opcode, uint64_t ip)
{
	uint64_t changed = ip ^ encoder->last_ip;

	if (changed <= UINT16_MAX)
		put_packet(encoder, opcode | 1 << 5, ip, 2);
	else if (changed <= UINT32_MAX)
		put_packet(encoder, opcode | 2 << 5, ip, 4);
	else if ((int64_t)(ip << 16) >> 16 == (int64_t)ip)
		put_packet(encoder, opcode | 3 << 5, ip, 6);
	else
		put_packet(encoder, opcode | 6 << 5, ip, 8);
	encoder->last_ip = ip;
}

static void put_mode(struct encoder *encoder)
{
	put_packet(encoder, OPCODE_MODE, encoder->mode & ~MODE_16, 1);
}

static void put_tsc(struct encoder *encoder)
{
	put_packet(encoder, OPCODE_TSC, encoder->tsc, 7);
	encoder->estimate_tsc = encoder->tsc;
}

static void put_cycles(struct encoder *encoder, uint64_t cycles)
{
	put_packet(encoder, (cycles & 0x1f) << 3 | (cycles > 0x1f) << 2 | 3, 0, 0);
	for (cycles >>= 5; cycles; cycles >>= 7)
		put(encoder, (cycles & 0x7f) << 1 | (cycles > 0x7f), 1);
}

static void put_psb(struct encoder *encoder)
{
	for (int i = 0; i < PSB_BYTES / 2; i++)
		put_packet(encoder, OPCODE_PSB_PAIR, 0, 0);
	encoder->segment_bytes = encoder->last_ip = 0;
	encoder->synced = true;
	if (encoder->timed)
		put_tsc(encoder);
	if (encoder->cycle_ratio)
		put_packet(encoder, OPCODE_CBR, encoder->cycle_ratio, 2);
	if (encoder->running) {
		put_mode(encoder);
		put_address(encoder, OPCODE_FUP, encoder->ip);
	} else {
		encoder->mode = 0;
	}
	put_packet(encoder, OPCODE_PSBEND, 0, 0);
}

void encoder_sync(struct encoder *encoder)
{
	if (!encoder->synced)
		put_psb(encoder);
}

static bool needs_address(enum node_kind kind)
{
	return kind > NODE_CONDITIONAL;
}

static bool is_far(enum node_kind kind)
{
	return kind >= NODE_FAR_CALL;
}

void encoder_arrive(struct encoder *encoder, uint64_t ip)
{
	if (!encoder->running)
		return;
	if (encoder->branch == NODE_CONDITIONAL) {
		encoder->bits = encoder->bits << 1 | (ip != encoder->ip);
		if (encoder->bits >= SHORT_TNT_FULL)
			encoder_flush(encoder);
	} else if (needs_address(encoder->branch)) {
		put_address(encoder, OPCODE_TIP, ip);
	} else if (encoder->branch == NODE_PLAIN && ip != encoder->ip) {
		put_address(encoder, OPCODE_FUP, encoder->ip);
		put_address(encoder, OPCODE_TIP, ip);
	}
	encoder_advance(encoder, ip, NODE_PLAIN);
}

void encoder_enter(struct encoder *encoder, uint64_t ip, uint8_t narrow_bits)
{
	uint8_t mode = narrow_bits == 0 ? MODE_64 : narrow_bits == 32 ? MODE_32 : MODE_16;

	/* A mode comes with an address. */
	if (mode != encoder->mode && !needs_address(encoder->branch))
		encoder_halt(encoder, ip);
	if (!encoder->running && !encoder->timed && encoder->segment_bytes >= SEGMENT_TARGET_BYTES &&
	    encoder->synced)
		put_psb(encoder);
	if (!encoder->synced && encoder->for_flightpt && !ip_is_kernel(ip)) {
		encoder->running = true;
		encoder->mode = mode;
		encoder_advance(encoder, ip, NODE_PLAIN);
	}
	encoder_sync(encoder);
	if (mode != encoder->mode) {
		encoder->mode = mode;
		put_mode(encoder);
	}
	if (!encoder->running) {
		put_address(encoder, OPCODE_PGE, ip);
		encoder->running = true;
		encoder_advance(encoder, ip, NODE_PLAIN);
	}
	encoder_arrive(encoder, ip);
	if (encoder->for_flightpt && encoder->segment_bytes >= SEGMENT_MAX_BYTES)
		put_psb(encoder);
}

void encoder_advance(struct encoder *encoder, uint64_t end_ip, enum node_kind kind)
{
	encoder->ip = end_ip;
	encoder->branch = kind;
	encoder->interrupted = false;
}

void encoder_event(struct encoder *encoder, enum span_event event, uint64_t ip)
{
	if (encoder->interrupted && event == EVENT_INTERRUPT && ip == encoder->ip)
		return;
	encoder_arrive(encoder, ip);
	if (event != EVENT_INTERRUPT)
		put_packet(encoder, OPCODE_MODE,
			   event == EVENT_TSX_BEGIN    ? MODE_TSX_BEGIN
			   : event == EVENT_TSX_COMMIT ? MODE_TSX_COMMIT
						       : MODE_TSX_ABORT,
			   1);
	put_address(encoder, OPCODE_FUP, ip);
	if (event == EVENT_INTERRUPT || event == EVENT_TSX_ABORT)
		encoder->branch = NODE_FAR_JUMP;
	encoder->interrupted = event == EVENT_INTERRUPT;
}

void encoder_ptwrite(struct encoder *encoder, uint64_t payload)
{
	put_packet(encoder, OPCODE_PTW, payload, sizeof(payload));
}

void encoder_pause(struct encoder *encoder, uint64_t next_ip)
{
	if (!encoder->running)
		return;
	if (encoder->branch == NODE_PLAIN)
		encoder_event(encoder, EVENT_INTERRUPT, encoder->ip);
	/* In the kernel, libipt would bind a PGD without an address to a write of CR3 before the branch. */
	if (is_far(encoder->branch) && !ip_is_kernel(encoder->ip))
		put_packet(encoder, OPCODE_PGD, 0, 0);
	else
		put_address(encoder, OPCODE_PGD, next_ip);
	encoder->running = false;
	encoder_advance(encoder, 0, NODE_PLAIN);
}

void encoder_halt(struct encoder *encoder, uint64_t next_ip)
{
	/* perf shows a conditional branch only with an outcome. Nothing runs at the address that this gives.
	 */
	if (!next_ip && encoder->branch == NODE_CONDITIONAL)
		next_ip = encoder->ip;
	if (next_ip && !is_far(encoder->branch) && encoder->branch != NODE_PLAIN)
		encoder_arrive(encoder, next_ip);
	encoder_pause(encoder, next_ip);
}

void encoder_break(struct encoder *encoder, uint64_t next_ip)
{
	if (encoder->branch == NODE_CONDITIONAL)
		encoder_arrive(encoder, next_ip ?: encoder->ip);
	else if (encoder->branch != NODE_PLAIN || encoder->ip != encoder->last_ip)
		encoder_pause(encoder, next_ip);
	encoder->running = false;
	encoder->segment_bytes = 0; /* a PSB would claim a pause */
}

void encoder_overflow(struct encoder *encoder)
{
	encoder_sync(encoder);
	put_packet(encoder, OPCODE_OVF, 0, 0);
	encoder_restart(encoder);
}

/* The owner of kernel code at a PSB is hard to tell, so segments start elsewhere. */
static bool wants_psb(const struct encoder *encoder, enum tick_kind kind)
{
	if (!encoder->running)
		return encoder->segment_bytes >= SEGMENT_TARGET_BYTES;
	return encoder->for_flightpt && kind == TICK_FIRM && encoder->branch == NODE_PLAIN &&
	       !ip_is_kernel(encoder->ip);
}

void encoder_tick(struct encoder *encoder, uint64_t tsc, enum tick_kind kind)
{
	if (!encoder->timed || tsc < encoder->tsc)
		return;
	if (kind != TICK_ESTIMATE) {
		encoder->tsc = tsc;
		if (encoder->synced)
			(wants_psb(encoder, kind) ? put_psb : put_tsc)(encoder);
	} else if (encoder->cycle_ratio && encoder->synced && tsc >= encoder->estimate_tsc) {
		put_cycles(encoder, tsc - encoder->estimate_tsc);
		encoder->estimate_tsc = tsc;
	}
}

void encoder_restart(struct encoder *encoder)
{
	encoder->synced = false;
}
