/* The time stamp counter, in which everything in a bundle is timed, and its relation to the perf clock. */
#pragma once

#include <stdint.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define TSC_MAX_SHIFT 32

struct tsc_parameters {
	uint32_t time_mult; /* not 0 */
	uint32_t time_shift; /* at most TSC_MAX_SHIFT */
	uint64_t time_zero; /* often a wrapped negative number */
	uint32_t ctc_numerator; /* TSC ticks per crystal tick (CPUID 0x15 EBX:EAX); 0 if unknown */
	uint32_t ctc_denominator;
	uint32_t nominal_ratio; /* the highest non-turbo frequency in units of 100 MHz; 0 if unknown */
};

/* The kernel's formula, in wrapping arithmetic. */
static inline uint64_t tsc_to_perf_ns(const struct tsc_parameters *p, uint64_t tsc)
{
	return p->time_zero + (uint64_t)(((unsigned __int128)tsc * p->time_mult) >> p->time_shift);
}

/* The first TSC value at which the perf clock reads `ns` or more. */
static inline uint64_t tsc_from_perf_ns(const struct tsc_parameters *p, uint64_t ns)
{
	return (((unsigned __int128)(ns - p->time_zero) << p->time_shift) + p->time_mult - 1) / p->time_mult;
}

/* A TSC packet holds 56 bits: this is the full value nearest to `near_tsc` that ends in them. */
static inline uint64_t tsc_extend(uint64_t low_bits, uint64_t near_tsc)
{
	int64_t distance = (int64_t)((low_bits - near_tsc) << 8) >> 8;

	return distance < 0 && (uint64_t)-distance > near_tsc ? low_bits : near_tsc + distance;
}
