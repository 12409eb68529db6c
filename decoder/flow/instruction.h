/* What one x86-64 instruction means for control flow. */
#pragma once

#include "decoder/flow/graph.h"

#define INSN_MAX_BYTES 15
#define FRED_RETURN_BYTES 4

struct instruction {
	enum node_kind kind; /* NODE_INVALID if the bytes are not an instruction */
	uint8_t length;
	uint8_t stem_bytes; /* see stems.h */
	uint8_t displacement_bytes; /* of a direct branch, with which it ends; else 0 */
};

struct instruction instruction_decode(struct bytes bytes);

/* How far a direct branch leads from `end`, which is just past it; 0 for others. */
int32_t instruction_displacement(struct instruction insn, const uint8_t *end);

/* ERETS or ERETU, with which a kernel that uses FRED ends every interrupt and system call. */
bool instruction_is_fred_return(struct bytes bytes);
