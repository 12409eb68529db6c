/* The fields of IA32_RTIT_CTL that the model honours, and the clocks of the modelled part. */
#pragma once

#include <stdint.h>

enum {
	CONTROL_TRACE = 1 << 0,
	CONTROL_CYC = 1 << 1,
	CONTROL_KERNEL = 1 << 2,
	CONTROL_USER = 1 << 3,
	CONTROL_TOPA = 1 << 8,
	CONTROL_MTC = 1 << 9,
	CONTROL_TSC = 1 << 10,
	CONTROL_NO_RETURN_COMPRESSION = 1 << 11,
	CONTROL_BRANCH = 1 << 13,
};

enum {
	TSC_PER_CRYSTAL_TICK = 108,
};

/* The TSC's frequency in units of 100 MHz. The core always runs at it, so a cycle is a TSC tick. */
extern unsigned int core_bus_ratio;

static inline unsigned int control_mtc_period(uint64_t control)
{
	return control >> 14 & 0xf;
}

static inline uint64_t control_psb_period_bytes(uint64_t control)
{
	return UINT64_C(2048) << (control >> 24 & 0xf);
}
