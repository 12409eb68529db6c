#include "decoder/code/disassembly.h"

#include <Zydis/Zydis.h>

#define MNEMONIC_BYTES 32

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
	ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
}

static const char *renamed(const char *const (*pairs)[2], const char *name)
{
	for (; **pairs; pairs++)
		if (strcmp((*pairs)[0], name) == 0)
			return (*pairs)[1];
	return name;
}

/* Of the synonyms for a condition, compilers and debuggers all use other ones than Zydis does. */
static void spell_condition(char *mnemonic)
{
	static const char *const stems[] = { "j", "set", "cmov" };
	static const char *const conditions[][2] = { { "z", "e" },   { "nz", "ne" }, { "nb", "ae" },
						     { "nbe", "a" }, { "nl", "ge" }, { "nle", "g" },
						     { NULL } };

	for (size_t i = 0; i < G_N_ELEMENTS(stems); i++) {
		if (g_str_has_prefix(mnemonic, stems[i])) {
			char *condition = mnemonic + strlen(stems[i]);
			const char *usual = renamed(conditions, condition);

			memmove(condition, usual, strlen(usual) + 1);
		}
	}
}

static const char *size_letter(unsigned int bits)
{
	return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

static const char *x87_size_letter(const ZydisDecodedOperand *operand, const char *mnemonic)
{
	if (mnemonic[1] == 'i')
		return operand->size == 16 ? "s" : operand->size == 32 ? "l" : "ll";
	if (operand->element_type < ZYDIS_ELEMENT_TYPE_FLOAT32 ||
	    operand->element_type > ZYDIS_ELEMENT_TYPE_FLOAT80)
		return "";
	return operand->size == 32 ? "s" : operand->size == 64 ? "l" : "t";
}

/* AT&T's syntax gives the size of memory in the mnemonic, where no register implies it. */
static const char *size_suffix(const struct decoded *decoded, const char *mnemonic)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	const ZydisDecodedOperand *first = &decoded->operands[0];

	if (!instruction->operand_count_visible || first->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return "";
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_X87_ALU:
		return x87_size_letter(first, mnemonic);
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_WIDENOP:
		return size_letter(first->size);
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
		return instruction->operand_count_visible > 1 &&
				       decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER
			       ? ""
			       : size_letter(first->size);
	default:
		return "";
	}
}

/* Zydis adds a suffix to Intel's name whenever there is a memory operand, which gives "movqq". */
static void spell_for_att(const struct decoded *decoded, char mnemonic[MNEMONIC_BYTES])
{
	static const char *const names[][2] = { { "cbw", "cbtw" }, { "cwde", "cwtl" }, { "cdqe", "cltq" },
						{ "cwd", "cwtd" }, { "cdq", "cltd" },  { "cqo", "cqto" },
						{ NULL } };
	/* Where these write to a register other than st0, AT&T's assemblers have always had them reversed. */
	static const char *const reversed[][2] = {
		{ "fsub", "fsubr" },   { "fsubr", "fsub" },   { "fsubp", "fsubrp" },
		{ "fsubrp", "fsubp" }, { "fdiv", "fdivr" },   { "fdivr", "fdiv" },
		{ "fdivp", "fdivrp" }, { "fdivrp", "fdivp" }, { NULL }
	};
	bool is_reversed = decoded->instruction.opcode > 0xd8 &&
			   decoded->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER;
	g_autofree char *intel = g_strdup(is_reversed ? renamed(reversed, mnemonic) : mnemonic);

	if (g_str_has_prefix(intel, "movzx") || g_str_has_prefix(intel, "movsx"))
		g_snprintf(mnemonic, MNEMONIC_BYTES, "%.4s%s%s", intel,
			   size_letter(decoded->operands[1].size), size_letter(decoded->operands[0].size));
	else
		g_snprintf(mnemonic, MNEMONIC_BYTES, "%s%s", renamed(names, intel),
			   size_suffix(decoded, intel));
}

static char *string_operand(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return g_strconcat("%", ZydisRegisterGetString(operand->reg.value), NULL);
	return g_strdup_printf("%%%s:(%%%s)", ZydisRegisterGetString(operand->mem.segment),
			       ZydisRegisterGetString(operand->mem.base));
}

/* AT&T's syntax has no "stosd". It spells out the operands that Zydis hides. */
static void spell_string_operation(const struct decoded *decoded, const char *draft, const char *word,
				   struct disassembly *out)
{
	const ZydisDecodedOperand *to = &decoded->operands[0], *from = to + 1;
	g_autofree char *to_text = string_operand(to), *from_text = string_operand(from);

	g_snprintf(out->text, sizeof(out->text), "%.*s%.4s%s %s, %s", (int)(word - draft), draft, word,
		   to->type == from->type ? size_letter(to->size) : "", from_text, to_text);
}

static bool is_indirect_branch(const struct decoded *decoded)
{
	return (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CALL ||
		decoded->instruction.mnemonic == ZYDIS_MNEMONIC_JMP) &&
	       (decoded->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY ||
		decoded->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER);
}

/* Keeps the prefixes and the operands of `draft`. */
static void respell(const struct decoded *decoded, enum syntax syntax, const char *draft,
		    struct disassembly *out)
{
	char mnemonic[MNEMONIC_BYTES];

	g_strlcpy(mnemonic, ZydisMnemonicGetString(decoded->instruction.mnemonic), sizeof(mnemonic));

	const char *word = strstr(draft, mnemonic);

	if (!word)
		return;
	if (syntax == SYNTAX_ATT && decoded->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP) {
		spell_string_operation(decoded, draft, word, out);
		return;
	}

	const char *operands = strchrnul(word, ' ');
	bool starred = syntax == SYNTAX_ATT && is_indirect_branch(decoded) && *operands && operands[1] != '*';

	spell_condition(mnemonic);
	if (syntax == SYNTAX_ATT)
		spell_for_att(decoded, mnemonic);
	g_snprintf(out->text, sizeof(out->text), "%.*s%s%s%s", (int)(word - draft), draft, mnemonic,
		   starred ? " *" : "", operands + starred);
}

void disassemble(struct bytes code, uint64_t ip, unsigned int bits, enum syntax syntax,
		 struct disassembly *out)
{
	struct decoded decoded;
	ZydisFormatter formatter;
	char draft[sizeof(out->text)];
	ZyanU64 target;

	*out = (struct disassembly){ .text = "(bad)" };
	if (!decode(code, bits, &decoded))
		return;
	/* The encoding of a long NOP has room for a register, which means nothing. */
	if (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
		decoded.instruction.operand_count_visible = MIN(decoded.instruction.operand_count_visible, 1);
	formatter_init(&formatter, syntax);
	if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded.instruction, decoded.operands,
							  decoded.instruction.operand_count_visible, draft,
							  sizeof(draft), ip, NULL)))
		return;
	g_strlcpy(out->text, draft, sizeof(out->text));
	respell(&decoded, syntax, draft, out);
	if (decoded.instruction.operand_count_visible &&
	    decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded.instruction, decoded.operands, ip, &target)))
		out->target = target;
}
