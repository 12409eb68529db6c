/* Sorts the common packets into lists, 32 bytes at a time and without a branch on their types. */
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
	uint16_t *timings; /* a count of cycles; or it has TIMING_IS_MTC */
	uint16_t *timing_tokens; /* how many tokens came before */
	uint8_t *mtcs; /* the payloads */
	uint32_t token_count, tip_count, timing_count, mtc_count;
};

/* For code that runs only where the lexer is supported. */
#ifdef __x86_64__
#define LEXER_CPU __attribute__((target("avx2,bmi,bmi2,popcnt")))
#else
#define LEXER_CPU
#endif

/* It needs AVX2. */
bool lexer_is_supported(void);

/* How many of the timings, and of the MTCs among them, lie before a point. */
struct moment {
	uint32_t timings, mtcs;
};

/* The point just before a token. It searches back from a later one. */
static inline struct moment lexemes_moment(const struct lexemes *lexemes, size_t token, struct moment later)
{
	while (later.timings && lexemes->timing_tokens[later.timings - 1] > token)
		later.mtcs -= lexemes->timings[--later.timings] / TIMING_IS_MTC;
	return later;
}

/*
 * Appends the packets from `offset` on, leaving out padding and the host's PIPs. Returns the offset of the
 * first that is of another type, leads into or out of the kernel, or reaches past `limit`, which is at most
 * LEXER_MAX_BYTES away.
 */
size_t lexer_run(struct lexemes *lexemes, size_t offset, size_t limit, bool in_kernel);
