#include "decoder/flow/instruction.h"

#include <Zydis/Zydis.h>

static const ZydisDecoder *shared_decoder(void)
{
	static ZydisDecoder decoder;
	static gsize ready;

	if (g_once_init_enter(&ready)) {
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
		ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
		g_once_init_leave(&ready, 1);
	}
	return &decoder;
}

/* The SDM's table of change-of-flow instructions, in "Intel Processor Trace", "COFI Tracing". */
static enum node_kind one_byte_kind(uint8_t opcode, uint8_t extension)
{
	static const uint8_t group_5[8] = { NODE_PLAIN,	   NODE_PLAIN,	       NODE_INDIRECT_CALL,
					    NODE_FAR_CALL, NODE_INDIRECT_JUMP, NODE_FAR_JUMP,
					    NODE_PLAIN,	   NODE_PLAIN };

	switch (opcode) {
	case 0x70 ... 0x7f: /* jcc */
	case 0xe0 ... 0xe3: /* loop, jrcxz */
		return NODE_CONDITIONAL;
	case 0xe8:
		return NODE_CALL;
	case 0xe9:
	case 0xeb:
		return NODE_JUMP;
	case 0xc2:
	case 0xc3:
		return NODE_RETURN;
	case 0xca: /* retf */
	case 0xcb:
	case 0xcf: /* iret */
		return NODE_FAR_RETURN;
	case 0xcc: /* int3, int, int1 */
	case 0xcd:
	case 0xf1:
		return NODE_FAR_CALL;
	case 0xff:
		return group_5[extension];
	default:
		return NODE_PLAIN;
	}
}

static enum node_kind two_byte_kind(const ZydisDecodedInstruction *insn)
{
	if (insn->opcode >= 0x80 && insn->opcode <= 0x8f)
		return NODE_CONDITIONAL;
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_VMCALL:
		return NODE_FAR_CALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_UIRET:
		return NODE_FAR_RETURN;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return NODE_FAR_JUMP;
	default:
		return NODE_PLAIN;
	}
}

/* 3DNow! has its opcode last. */
static uint8_t stem_bytes(const ZydisDecodedInstruction *insn)
{
	if (insn->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
		return insn->length;
	return insn->length -
	       (insn->raw.disp.size + insn->raw.imm[0].size + insn->raw.imm[1].size) / CHAR_BIT;
}

bool instruction_is_fred_return(struct bytes bytes)
{
	return bytes.size >= FRED_RETURN_BYTES && (load_le32(bytes.data) | 1) == 0xca010ff3;
}

struct instruction instruction_decode(struct bytes bytes)
{
	ZydisDecodedInstruction insn;
	enum node_kind kind = NODE_PLAIN;

	/* Zydis 4.0 reads these as CLAC. */
	if (instruction_is_fred_return(bytes))
		return (struct instruction){ .kind = NODE_FAR_RETURN,
					     .length = FRED_RETURN_BYTES,
					     .stem_bytes = FRED_RETURN_BYTES };
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeInstruction(shared_decoder(), NULL, bytes.data, bytes.size, &insn)))
		return (struct instruction){ .kind = NODE_INVALID };
	if (insn.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && insn.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT)
		kind = one_byte_kind(insn.opcode, insn.raw.modrm.reg);
	else if (insn.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && insn.opcode_map == ZYDIS_OPCODE_MAP_0F)
		kind = two_byte_kind(&insn);
	return (struct instruction){ kind, insn.length, stem_bytes(&insn),
				     insn.raw.imm[0].is_relative ? insn.raw.imm[0].size / CHAR_BIT : 0 };
}

int32_t instruction_displacement(struct instruction insn, const uint8_t *end)
{
	const uint8_t *start = end - insn.displacement_bytes;

	if (!insn.displacement_bytes)
		return 0;
	if (insn.displacement_bytes == sizeof(int32_t))
		return (int32_t)load_le32(start);
	return insn.displacement_bytes == sizeof(int16_t) ? (int16_t)load_le16(start) : (int8_t)*start;
}
