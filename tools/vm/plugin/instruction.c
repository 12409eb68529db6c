#include "tools/vm/plugin/instruction.h"

#include <string.h>

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static unsigned int modrm_register(uint8_t modrm)
{
	return modrm >> 3 & 7;
}

static enum instruction_kind classify_escaped(const uint8_t *opcode)
{
	switch (opcode[0]) {
	case 0x80 ... 0x8f:
		return INSTRUCTION_CONDITIONAL;
	case 0x05: /* SYSCALL */
	case 0x07: /* SYSRET */
	case 0x34: /* SYSENTER */
	case 0x35: /* SYSEXIT */
		return INSTRUCTION_FAR;
	case 0x22:
		return modrm_register(opcode[1]) == 3 ? INSTRUCTION_WRITE_CR3 : INSTRUCTION_OTHER;
	case 0x30:
		return INSTRUCTION_WRMSR;
	case 0x32:
		return INSTRUCTION_RDMSR;
	case 0x33:
		return INSTRUCTION_RDPMC;
	case 0xa2:
		return INSTRUCTION_CPUID;
	default:
		return INSTRUCTION_OTHER;
	}
}

static enum instruction_kind classify_opcode(const uint8_t *opcode)
{
	static const enum instruction_kind group_5[8] = {
		[2] = INSTRUCTION_INDIRECT_CALL,
		[3] = INSTRUCTION_FAR,
		[4] = INSTRUCTION_INDIRECT_JUMP,
		[5] = INSTRUCTION_FAR,
	};

	switch (opcode[0]) {
	case 0x0f:
		return classify_escaped(opcode + 1);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* LOOP and JRCXZ */
		return INSTRUCTION_CONDITIONAL;
	case 0xe8:
		return INSTRUCTION_CALL;
	case 0xc2:
	case 0xc3:
		return INSTRUCTION_RETURN;
	case 0xca:
	case 0xcb:
	case 0xcf: /* IRET */
		return INSTRUCTION_FAR;
	case 0xcc:
		return INSTRUCTION_INT3;
	case 0xcd:
	case 0xf1:
		return INSTRUCTION_INT;
	case 0xff:
		return group_5[modrm_register(opcode[1])];
	default:
		return INSTRUCTION_OTHER;
	}
}

enum instruction_kind instruction_classify(const uint8_t *bytes, size_t size)
{
	/* Zero-filled, because QEMU also shows us instructions that it gave up on at a page boundary. */
	uint8_t opcode[3] = {};

	for (; size && is_prefix(*bytes); size--)
		bytes++;
	memcpy(opcode, bytes, size < sizeof(opcode) ? size : sizeof(opcode));
	return classify_opcode(opcode);
}
