/* Decimal text, fast enough for several numbers per call in a trace. Nothing here writes a terminator. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define DECIMAL_MAX_BYTES 20
#define DECIMAL_GROUP 100000000

/* The eight digits of a number below DECIMAL_GROUP, a byte each, the first in the lowest. */
static inline uint64_t decimal_group(uint64_t number)
{
	uint64_t halves = number / 10000 | number % 10000 << 32;
	uint64_t hundreds = halves * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t pairs = hundreds | (halves - 100 * hundreds) << 16;
	uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;

	return tens | (pairs - 10 * tens) << 8;
}

/* All but the first `skipped` digits of a group. It writes eight bytes, and returns the end of the digits. */
static inline char *decimal_put_group(char *out, uint64_t digits, unsigned int skipped)
{
	uint64_t text = htole64((digits | 0x3030303030303030) >> 8 * skipped);

	memcpy(out, &text, sizeof(text));
	return out + sizeof(text) - skipped;
}

static inline char *decimal_put_short(char *out, uint64_t number)
{
	uint64_t digits = decimal_group(number);

	return decimal_put_group(out, digits, __builtin_ctzll(digits | 1ULL << 56) / 8);
}

/* Needs room for DECIMAL_MAX_BYTES, however short the number. Returns its end. */
static inline char *decimal_put(char *out, uint64_t number)
{
	uint64_t upper = number / DECIMAL_GROUP;

	if (!upper)
		return decimal_put_short(out, number);
	out = decimal_put_short(out, upper < DECIMAL_GROUP ? upper : upper / DECIMAL_GROUP);
	if (upper >= DECIMAL_GROUP)
		out = decimal_put_group(out, decimal_group(upper % DECIMAL_GROUP), 0);
	return decimal_put_group(out, decimal_group(number % DECIMAL_GROUP), 0);
}
