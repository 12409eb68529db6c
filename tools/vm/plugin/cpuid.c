#include "tools/vm/plugin/cpuid.h"

#include "tools/vm/plugin/control.h"
#include "tools/vm/plugin/tracer.h"

enum {
	LEAF_FEATURES = 0x7,
	FEATURE_PT = 1 << 25,
	LEAF_PT = 0x14,
	FINE_MTC_PERIODS = (1 << 0 | 1 << 3) << 16,
	ANY_SUBLEAF = -1,
};

static struct {
	uint32_t leaf;
	int64_t subleaf;
	uint32_t eax, ebx, ecx, edx;
} answers[] = {
	/* PMU version 2, with four general and three fixed counters of 48 bits. */
	{ 0xa, ANY_SUBLEAF, 0x07300402, 0, 0, 0x603 },
	/* CYC, PSB periods and MTC; tables of many entries, and single-range output. */
	{ LEAF_PT, 0, 1, 0xa, 0x7, 0 },
	/* MTC periods 0, 3, 6 and 9; PSB periods 0 to 5; all CYC thresholds. */
	{ LEAF_PT, 1, 0x02490000, 0x003f3fff, 0, 0 },
	{ 0x15, ANY_SUBLEAF, 2, 2 * TSC_PER_CRYSTAL_TICK, 0, 0 },
	/* An invariant TSC. */
	{ 0x80000007, ANY_SUBLEAF, 0, 0, 0, 1 << 8 },
};

void cpuid_offer_only_coarse_mtc(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
		if (answers[i].leaf == LEAF_PT && answers[i].subleaf == 1)
			answers[i].eax &= ~FINE_MTC_PERIODS;
}

void cpuid_amend(const struct guest_cpu *cpu, uint32_t leaf, uint32_t subleaf)
{
	if (leaf == CPUID_LEAF_OVERFLOW)
		tracers_overflow_every(subleaf);
	if (leaf == LEAF_FEATURES && subleaf == 0)
		guest_set_register(cpu, GUEST_RBX, guest_register(cpu, GUEST_RBX) | FEATURE_PT);
	for (size_t i = 0; i < G_N_ELEMENTS(answers); i++) {
		if (answers[i].leaf != leaf ||
		    (answers[i].subleaf != ANY_SUBLEAF && answers[i].subleaf != subleaf))
			continue;
		guest_set_register(cpu, GUEST_RAX, answers[i].eax);
		guest_set_register(cpu, GUEST_RBX, answers[i].ebx);
		guest_set_register(cpu, GUEST_RCX, answers[i].ecx);
		guest_set_register(cpu, GUEST_RDX, answers[i].edx);
	}
}
