/* Sorts the common packets into lists, 64 bytes at a time and without a branch on their types. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The lexer reads this far past its input, and writes this many entries past its lists. */
#define LEXER_SLACK 128
#define LEXER_MAX_BYTES 4096
#define TIMING_IS_MTC 0x8000

/* A token is a short TNT or a TIP with an address; a timing, an MTC or a CYC. Offsets are in `bytes`. */
struct lexemes {
	const uint8_t *bytes;
	uint64_t *tokens; /* path_key(NODE_NONE, code) */
	uint16_t *token_offsets;
	uint16_t *tip_tokens; /* which tokens are TIPs */
	uint16_t *timings; /* a count of cycles, or TIMING_IS_MTC and its payload */
	uint16_t *timing_tokens; /* how many tokens came before */
	uint32_t token_count, tip_count, timing_count;
};

/* It needs AVX-512 with VBMI2. */
bool lexer_is_supported(void);

/*
 * Appends the packets from `offset` on, leaving out padding and the host's PIPs. Returns the offset of the
 * first that is of another type, leads into or out of the kernel, or reaches past `limit`, which is at most
 * LEXER_MAX_BYTES away.
 */
size_t lexer_run(struct lexemes *lexemes, size_t offset, size_t limit, bool in_kernel);
