/* x86 instructions as text. Any thread. */
#pragma once

#include "bundle/reader.h"

enum syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL,
};

struct disassembly {
	char text[160];
	uint64_t target; /* of a direct branch, or 0 */
};

/* The instruction that lay at `ip` and ran in a mode of 16, 32 or 64 `bits`; "(bad)" if it is none. */
void disassemble(struct bytes code, uint64_t ip, unsigned int bits, enum syntax syntax,
		 struct disassembly *out);
