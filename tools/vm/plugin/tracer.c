#include "tools/vm/plugin/tracer.h"

#include "tools/vm/plugin/control.h"
#include "tools/vm/plugin/interrupts.h"

enum {
	LINUX_USER32_CS = 0x23,
	BLOCKS_LOST_PER_OVERFLOW = 200,
};

static _Atomic uint32_t overflow_period_blocks;

static bool is_traced(const struct tracer *tracer, uint64_t ip)
{
	uint64_t wanted = CONTROL_BRANCH | (guest_is_kernel(ip) ? CONTROL_KERNEL : CONTROL_USER);

	return (tracer->packets.control & wanted) == wanted;
}

/* A transfer that may change the privilege level or the mode. */
static void transfer_far(struct tracer *tracer, uint64_t ip, uint16_t cs)
{
	enum execution_mode mode = cs == LINUX_USER32_CS ? MODE_32_BIT : MODE_64_BIT;
	bool was_traced = tracer->traced;

	tracer->traced = is_traced(tracer, ip);
	if (!tracer->traced) {
		if (was_traced)
			packets_disable(&tracer->packets);
		return;
	}
	if (!was_traced || mode != tracer->mode)
		packets_mode(&tracer->packets, mode);
	tracer->mode = mode;
	packets_ip(&tracer->packets, was_traced ? PACKET_TIP : PACKET_TIP_PGE, ip);
}

static void push_return(struct tracer *tracer, uint64_t ip)
{
	tracer->return_stack[++tracer->return_top % RETURN_STACK_DEPTH] = ip;
	tracer->return_depth = MIN(tracer->return_depth + 1, RETURN_STACK_DEPTH);
}

static void settle_return(struct tracer *tracer, uint64_t ip)
{
	if (!(tracer->packets.control & CONTROL_NO_RETURN_COMPRESSION) && tracer->return_depth &&
	    tracer->return_stack[tracer->return_top % RETURN_STACK_DEPTH] == ip) {
		tracer->return_top--;
		tracer->return_depth--;
		packets_branch(&tracer->packets, true);
		return;
	}
	/* Decoders differ on whether an uncompressed return pops; an empty stack suits them all. */
	tracer->return_depth = 0;
	packets_ip(&tracer->packets, PACKET_TIP, ip);
}

static void settle_near(struct tracer *tracer, const struct block *block, uint64_t next_ip)
{
	switch (block->last_kind) {
	case INSTRUCTION_CONDITIONAL:
		packets_branch(&tracer->packets, next_ip != block->end_ip);
		break;
	case INSTRUCTION_CALL:
		if (next_ip != block->end_ip)
			push_return(tracer, block->end_ip);
		break;
	case INSTRUCTION_INDIRECT_CALL:
		push_return(tracer, block->end_ip);
		packets_ip(&tracer->packets, PACKET_TIP, next_ip);
		break;
	case INSTRUCTION_INDIRECT_JUMP:
		packets_ip(&tracer->packets, PACKET_TIP, next_ip);
		break;
	case INSTRUCTION_RETURN:
		settle_return(tracer, next_ip);
		break;
	case INSTRUCTION_WRITE_CR3:
		packets_paging(&tracer->packets, guest_register(&tracer->cpu, GUEST_CR3));
		break;
	default:
		break;
	}
}

/* QEMU restarts a call whose push lands on a page that holds translated code. */
static bool was_restarted(const struct block *block, uint64_t next_ip)
{
	return next_ip == block->last_ip &&
	       (block->last_kind == INSTRUCTION_CALL || block->last_kind == INSTRUCTION_INDIRECT_CALL);
}

/* `frame` is NULL unless an interrupt came before the instruction at `next_ip` could run. */
static void settle(struct tracer *tracer, uint64_t next_ip, const struct interrupt_frame *frame)
{
	const struct block *block = &tracer->unsettled;

	if (block->last_kind == INSTRUCTION_FAR)
		transfer_far(tracer, next_ip, frame ? frame->cs : guest_register(&tracer->cpu, GUEST_CS));
	else if (tracer->traced && !was_restarted(block, next_ip))
		settle_near(tracer, block, next_ip);
}

/* An NMI can come before a handler's first instruction. The IRET back to it is no new interrupt. */
static bool resumes_handler(struct tracer *tracer, uint64_t ip)
{
	if (ip != tracer->interrupted_handler_ip || tracer->unsettled.last_kind != INSTRUCTION_FAR)
		return false;
	tracer->interrupted_handler_ip = 0;
	return true;
}

/* QEMU takes interrupts between a branch and its target, so only the frame says where the branch went. */
static void enter_handler(struct tracer *tracer, uint64_t handler_ip, int vector, uint64_t rsp)
{
	const struct block *block = &tracer->unsettled;
	struct interrupt_frame frame = interrupt_read_frame(&tracer->cpu, vector, rsp);
	int interrupted_vector = interrupt_vector(frame.rip);
	uint64_t from_ip = frame.rip;

	if (interrupted_vector != NOT_A_HANDLER && !resumes_handler(tracer, frame.rip)) {
		enter_handler(tracer, frame.rip, interrupted_vector, frame.rsp);
	} else if (block->last_kind == INSTRUCTION_INT || block->last_kind == INSTRUCTION_INT3) {
		from_ip = block->last_ip;
	} else if (!interrupt_is_fault(vector) || frame.rip != block->last_ip) {
		settle(tracer, frame.rip, &frame);
	}
	if (interrupted_vector != NOT_A_HANDLER)
		tracer->interrupted_handler_ip = frame.rip;
	if (tracer->traced)
		packets_interrupt(&tracer->packets, from_ip);
	transfer_far(tracer, handler_ip, 0);
}

static void write_psb(struct tracer *tracer, uint64_t ip)
{
	struct trace_status status = {
		.cr3 = guest_register(&tracer->cpu, GUEST_CR3),
		.traced = tracer->traced,
		.mode = tracer->mode,
		.ip = ip,
	};

	tracer->return_depth = 0;
	packets_psb(&tracer->packets, &status);
}

static void end_overflow(struct tracer *tracer, uint64_t ip)
{
	tracer->blocks_since_overflow = 0;
	tracer->return_depth = 0;
	packets_end_overflow(&tracer->packets);
	if (tracer->traced)
		packets_ip(&tracer->packets, PACKET_FUP, ip);
}

static bool overflow_due(struct tracer *tracer)
{
	uint32_t period = overflow_period_blocks;

	return period && tracer->traced && ++tracer->blocks_since_overflow >= period;
}

void tracer_enter_block(struct tracer *tracer, struct block *block)
{
	if (block->vector == VECTOR_NOT_LOOKED_UP)
		block->vector = interrupt_vector(block->start_ip);
	if (block->vector != NOT_A_HANDLER && !resumes_handler(tracer, block->start_ip))
		enter_handler(tracer, block->start_ip, block->vector,
			      guest_register(&tracer->cpu, GUEST_RSP));
	else
		settle(tracer, block->start_ip, NULL);
	tracer->unsettled.last_kind = INSTRUCTION_OTHER;

	if (tracer->packets.overflowing) {
		if (--tracer->blocks_left_to_lose == 0)
			end_overflow(tracer, block->start_ip);
	} else if (overflow_due(tracer)) {
		tracer->blocks_left_to_lose = BLOCKS_LOST_PER_OVERFLOW;
		packets_begin_overflow(&tracer->packets);
	} else if (packets_psb_due(&tracer->packets)) {
		write_psb(tracer, block->start_ip);
	}
}

void tracer_reach_last_instruction(struct tracer *tracer, const struct block *block)
{
	tracer->unsettled = *block;
}

void tracer_enable(struct tracer *tracer, uint64_t control, uint64_t next_ip)
{
	interrupts_find_handlers(&tracer->cpu);
	tracer->enabled = true;
	tracer->unsettled.last_kind = INSTRUCTION_OTHER;
	tracer->return_depth = 0;
	packets_start(&tracer->packets, control, guest_register(&tracer->cpu, GUEST_CR3));
	transfer_far(tracer, next_ip, 0);
}

void tracer_disable(struct tracer *tracer, uint64_t ip)
{
	if (tracer->packets.overflowing)
		end_overflow(tracer, ip);
	if (tracer->traced) {
		packets_interrupt(&tracer->packets, ip);
		packets_disable(&tracer->packets);
	}
	packets_stop(&tracer->packets);
	tracer->enabled = false;
	tracer->traced = false;
}

void tracers_overflow_every(uint32_t blocks)
{
	overflow_period_blocks = blocks;
}
