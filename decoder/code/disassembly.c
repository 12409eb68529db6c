#include "decoder/code/disassembly.h"

#include <Zydis/Zydis.h>

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(struct bytes code, unsigned int bits, struct decoded *out)
{
	ZydisDecoder decoder;

	if (bits == 16)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
	else if (bits == 32)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, code.data, code.size, &out->instruction, out->operands));
}

/* As objdump writes it: lower case, and no leading zeros. */
static void formatter_init(ZydisFormatter *formatter, enum syntax syntax)
{
	static const ZydisFormatterProperty turned_off[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};

	ZydisFormatterInit(formatter,
			   syntax == SYNTAX_INTEL ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < G_N_ELEMENTS(turned_off); i++)
		ZydisFormatterSetProperty(formatter, turned_off[i], 0);
}

void disassemble(struct bytes code, uint64_t ip, unsigned int bits, enum syntax syntax,
		 struct disassembly *out)
{
	struct decoded decoded;
	ZydisFormatter formatter;
	ZyanU64 target;

	*out = (struct disassembly){ .text = "(bad)" };
	if (!decode(code, bits, &decoded))
		return;
	formatter_init(&formatter, syntax);
	ZydisFormatterFormatInstruction(&formatter, &decoded.instruction, decoded.operands,
					decoded.instruction.operand_count_visible, out->text,
					sizeof(out->text), ip, NULL);
	if (decoded.instruction.operand_count_visible &&
	    decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded.instruction, decoded.operands, ip, &target)))
		out->target = target;
}
