#include "decoder/threads/stack/idiom.h"

#include <Zydis/Zydis.h>

#include "decoder/flow/instruction.h"

#define OPCODE_CALL 0xe8
#define OPCODE_INT3 0xcc
#define CALL_BYTES 5
#define TRAP_MAX_BYTES 16

/* pause; lfence: where a retpoline holds speculation. */
static const uint8_t speculation_trap[] = { 0xf3, 0x90, 0x0f, 0xae, 0xe8 };

static bool is_named(const struct function *function, const char *const *names)
{
	return function->symbol && g_strv_contains(names, function->symbol + strspn(function->symbol, "_"));
}

static bool is_stub(const struct function *function)
{
	return (function->flags & (FUNCTION_PLT | FUNCTION_RETPOLINE | FUNCTION_RETURN_THUNK)) ||
	       (function->symbol &&
		g_str_has_prefix(function->symbol, "__SCT__")); /* the kernel's static calls */
}

static bool code_is(const struct mapping *mapping, uint64_t ip, const uint8_t *bytes, size_t size)
{
	struct bytes code = mapping_code(mapping, ip, size);

	return code.size == size && memcmp(code.data, bytes, size) == 0;
}

enum call_use {
	CALL_REAL,
	CALL_FOR_ADDRESS,
	CALL_OVER_INT3,
	CALL_OVER_TRAP
};

/* Some calls are there only to push an address, on the stack or on the CPU's return predictor. */
static enum call_use call_use_at(const struct mapping *mapping, uint64_t ip)
{
	struct bytes code = mapping_code(mapping, ip, CALL_BYTES + 1);

	if (code.size < CALL_BYTES || code.data[0] != OPCODE_CALL)
		return CALL_REAL;

	struct reader reader = reader_over((struct bytes){ code.data + 1, CALL_BYTES - 1 }, "call");
	uint32_t distance = reader_le32(&reader);

	if (distance == 0)
		return CALL_FOR_ADDRESS;
	if (distance > TRAP_MAX_BYTES || code.size == CALL_BYTES)
		return CALL_REAL;
	if (code_is(mapping, ip + CALL_BYTES, speculation_trap, sizeof(speculation_trap)))
		return CALL_OVER_TRAP;
	return distance == 1 && code.data[CALL_BYTES] == OPCODE_INT3 ? CALL_OVER_INT3 : CALL_REAL;
}

/* No compiled function starts by storing its caller's rbx through its argument. glibc's and musl's setjmp do.
 */
static bool is_setjmp(const struct function *function, const struct mapping *mapping, uint64_t ip)
{
	static const char *const names[] = { "setjmp", "sigsetjmp", "getcontext", NULL };
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa }, stores_rbx[] = { 0x48, 0x89, 0x1f };

	ip += code_is(mapping, ip, endbr64, sizeof(endbr64)) ? sizeof(endbr64) : 0;
	return is_named(function, names) ||
	       (!ip_is_kernel(ip) && code_is(mapping, ip, stores_rbx, sizeof(stores_rbx)));
}

struct arrival arrival_at(const struct function *function, const struct mapping *mapping, uint64_t ip)
{
	struct arrival arrival = { ip, function->parent ?: function, 0 };

	if (!(function->flags & FUNCTION_COLD) &&
	    ((function->flags & FUNCTION_UNBOUNDED) || function_ip(function, mapping) == ip))
		arrival.flags |= TO_START | (is_setjmp(function, mapping, ip) ? TO_SETJMP : 0);
	if (is_stub(function) || call_use_at(mapping, ip) == CALL_OVER_TRAP)
		arrival.flags |= TO_STUB;
	if (mapping->image && mapping->image->kind == IMAGE_PROBES)
		arrival.flags |= TO_PROBE;
	return arrival;
}

struct arrival arrival_in(const Trace *trace, const struct thread *thread, uint64_t ip, uint64_t tsc)
{
	struct mapping mapping = trace_mapping(trace, thread, ip, tsc);

	return arrival_at(symbols_function(trace->symbols, &mapping, ip), &mapping, ip);
}

/* What the instructions before a return or an indirect jump did to the stack. */
struct steering {
	bool loads_pointer; /* mov rsp, [...] */
	bool sets_pointer; /* mov rsp, a register that is not the frame pointer */
	bool pushes; /* more than it pops */
	bool overwrites_top; /* mov [rsp], a register, as the last thing */
};

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_top_of_stack(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RSP &&
	       operand->mem.index == ZYDIS_REGISTER_NONE && operand->mem.disp.value == 0;
}

static void steering_add(struct steering *steering, ZydisMnemonic mnemonic,
			 const ZydisDecodedOperand *operands)
{
	bool moves = mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_XCHG;

	steering->overwrites_top = moves && is_top_of_stack(&operands[0]) && operands[1].size == 64;
	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP ||
	    mnemonic == ZYDIS_MNEMONIC_LEAVE || is_register(&operands[0], ZYDIS_REGISTER_RSP))
		steering->pushes = mnemonic == ZYDIS_MNEMONIC_PUSH;
	if (moves && is_register(&operands[0], ZYDIS_REGISTER_RSP) &&
	    !is_register(&operands[1], ZYDIS_REGISTER_RBP)) {
		steering->sets_pointer = true;
		steering->loads_pointer = operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
					  operands[1].mem.base != ZYDIS_REGISTER_RSP &&
					  operands[1].mem.base != ZYDIS_REGISTER_RBP;
	}
}

static struct steering steering_of(const struct mapping *mapping, const struct node *node)
{
	struct bytes code =
		mapping_code(mapping, mapping->bias + node->offset, node_bytes(node, node->insns - 1));
	struct steering steering = {};
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction insn;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (size_t at = 0; at < code.size; at += insn.length) {
		if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data + at, code.size - at, &insn,
							 operands)))
			break;
		steering_add(&steering, insn.mnemonic, operands);
	}
	return steering;
}

/* An interrupt can part a branch from the instructions that steer it, so the usual functions are known by
 * name. */
static unsigned int steering_by_name(const struct function *function)
{
	static const char *const switchers[] = { "swapcontext", "setcontext", NULL };
	static const char *const unwinders[] = { "Unwind_RaiseException", "Unwind_Resume",
						 "Unwind_Resume_or_Rethrow", "Unwind_ForcedUnwind", NULL };

	return is_named(function, switchers)   ? BY_STEERING | BY_SWITCHING
	       : is_named(function, unwinders) ? BY_STEERING
					       : 0;
}

static void departure_steer(struct departure *departure, const struct mapping *mapping,
			    const struct node *node)
{
	/* The kernel has one stack for each thread, as far as calls go. */
	bool kernel = ip_is_kernel(departure->end_ip), returns = node->kind == NODE_RETURN;
	struct steering steering =
		kernel && node->insns > 2 ? (struct steering){} : steering_of(mapping, node);

	if (returns && ((steering.overwrites_top && node->insns == 2) ||
			(departure->function->flags & FUNCTION_RETPOLINE))) {
		departure->kind = NODE_INDIRECT_JUMP;
		departure->from_stub = true;
	} else if (!kernel) {
		departure->flags =
			steering_by_name(departure->function) | (steering.loads_pointer ? BY_SWITCHING : 0);
		if (steering.sets_pointer || (returns && (steering.pushes || steering.overwrites_top)))
			departure->flags |= BY_STEERING;
	}
	if (departure->kind == NODE_INDIRECT_JUMP)
		departure->flags |= BY_POINTER;
}

struct departure departure_of(const struct function *function, const struct mapping *mapping,
			      const struct node *node, uint64_t last_ip)
{
	struct departure departure = {
		.function = function->parent ?: function,
		.end_ip = last_ip + node->lengths[node->insns - 1],
		.kind = node->kind,
		.length = node->lengths[node->insns - 1],
		.from_stub = is_stub(function),
	};

	if (node->kind == NODE_CALL && (departure.from_stub || call_use_at(mapping, last_ip) != CALL_REAL))
		departure.kind = NODE_PLAIN;
	else if (node->kind == NODE_RETURN || node->kind == NODE_INDIRECT_JUMP)
		departure_steer(&departure, mapping, node);
	return departure;
}

bool function_resumes_unwinding(const struct function *function)
{
	return function && is_named(function, (const char *const[]){ "Unwind_Resume", NULL });
}

static enum move_kind jump_kind(const struct move *from, const struct arrival *to)
{
	const uint32_t shapeless = FUNCTION_UNBOUNDED;
	bool from_stub = from->kind & OPEN_FROM_STUB;

	if (!to->function)
		return MOVE_NONE;
	if (to->flags & TO_STUB)
		return (from->function->flags & FUNCTION_RETPOLINE) &&
				       (to->function->flags & FUNCTION_RETURN_THUNK) &&
				       !(from->flags & BY_POINTER)
			       ? MOVE_DIVERT
			       : MOVE_NONE;
	if (!from_stub && (to->function == from->function || (to->function->flags & FUNCTION_COLD)))
		return MOVE_NONE;
	if (to->function->flags & shapeless) {
		if (from->flags & BY_STEERING)
			return MOVE_JUMP;
		if (!from_stub && (from->function->flags & shapeless) && !(to->flags & TO_SETJMP))
			return MOVE_NONE;
	}
	return to->flags & TO_START ? MOVE_TAIL : MOVE_JUMP;
}

/* A far branch to the next instruction only serialises the CPU, or went to a hypervisor and back. */
static enum move_kind move_kind_of(const struct move *from, const struct arrival *to)
{
	switch (from->kind & ~OPEN_FROM_STUB) {
	case NODE_RETURN:
		return MOVE_RETURN;
	case NODE_CALL:
	case NODE_INDIRECT_CALL:
		return MOVE_CALL;
	case NODE_FAR_CALL:
		return to->ip == from->ip ? MOVE_NONE : MOVE_FAR_CALL;
	case NODE_FAR_RETURN:
		return to->ip == from->ip ? MOVE_NONE : MOVE_FAR_RETURN;
	case NODE_CONDITIONAL:
		return to->ip == from->ip ? MOVE_NONE : jump_kind(from, to);
	case NODE_JUMP:
	case NODE_INDIRECT_JUMP:
	case NODE_FAR_JUMP:
		return jump_kind(from, to);
	default:
		return MOVE_NONE;
	}
}

void move_complete(struct move *move, const struct arrival *to)
{
	enum move_kind kind = move_kind_of(move, to);
	bool keeps_origin = kind == MOVE_CALL || kind == MOVE_TAIL || kind == MOVE_FAR_CALL;

	move->ip = keeps_origin ? move->ip : to->ip;
	move->function = to->function;
	move->bits = move_bits(move->next_insn, move->length, kind, move->flags | to->flags);
}

bool move_emulated(const Trace *trace, const struct thread *thread, uint64_t ip, uint64_t tsc,
		   const struct arrival *to, struct move *out)
{
	struct mapping mapping = trace_mapping(trace, thread, ip, tsc);
	struct bytes code = mapping_code(&mapping, ip, INSN_MAX_BYTES);
	struct instruction insn = instruction_decode(code);
	struct departure from = { .function = arrival_in(trace, thread, ip, tsc).function,
				  .end_ip = ip + insn.length,
				  .kind = insn.kind,
				  .length = insn.length };

	if (insn.kind < NODE_JUMP || insn.kind > NODE_CONDITIONAL ||
	    from.end_ip + instruction_displacement(insn, code.data + insn.length) != to->ip)
		return false;
	*out = move_open(&from, 0);
	move_complete(out, to);
	return true;
}
