/* Tells apart the few x86 instructions that the model reacts to. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
	INSTRUCTION_OTHER,
	INSTRUCTION_CONDITIONAL,
	INSTRUCTION_CALL,
	INSTRUCTION_RETURN,
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_INDIRECT_CALL,
	INSTRUCTION_FAR,
	INSTRUCTION_INT,
	INSTRUCTION_INT3,
	INSTRUCTION_WRITE_CR3,
	INSTRUCTION_CPUID,
	INSTRUCTION_RDMSR,
	INSTRUCTION_WRMSR,
	INSTRUCTION_RDPMC,
};

/* `size` is the length of exactly one instruction. */
enum instruction_kind instruction_classify(const uint8_t *bytes, size_t size);
