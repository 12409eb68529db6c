/* What one x86-64 instruction means for control flow. */
#pragma once

#include "decoder/flow/graph.h"

#define INSN_MAX_BYTES 15
#define FRED_RETURN_BYTES 4

struct instruction {
	enum node_kind kind; /* NODE_INVALID if the bytes are not an instruction */
	uint8_t length;
	int32_t displacement; /* of a direct branch, from its end */
};

struct instruction instruction_decode(struct bytes bytes);

/* ERETS or ERETU, with which a kernel that uses FRED ends every interrupt and system call. */
bool instruction_is_fred_return(struct bytes bytes);
