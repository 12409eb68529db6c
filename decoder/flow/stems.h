/*
 * An instruction's stem is its prefixes, opcode, ModRM and SIB: the bytes that settle its length and kind. A
 * program has few stems, and looking one up costs less than decoding. Any thread may use a set.
 */
#pragma once

#include "decoder/flow/instruction.h"

typedef struct Stems Stems;

Stems *stems_new(void);
void stems_free(Stems *stems);

/* The same result as instruction_decode(). */
struct instruction stems_decode(Stems *stems, struct bytes bytes);
