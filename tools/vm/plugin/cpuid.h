/* Advertises PT, and the core PMU whose NMI handler serves it, in the results of CPUID. */
#pragma once

#include <stdint.h>

#include "tools/vm/plugin/guest.h"

/* Not Intel's: with this leaf a guest program asks for an overflow after every ECX blocks. */
enum {
	CPUID_LEAF_OVERFLOW = 0x4f564600
};

/* Offers no MTC period under 6. Call it before the guest starts. */
void cpuid_offer_only_coarse_mtc(void);

/* Call just after the instruction has run, with the EAX and ECX that it ran with. */
void cpuid_amend(const struct guest_cpu *cpu, uint32_t leaf, uint32_t subleaf);
