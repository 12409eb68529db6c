/* The model-specific registers of PT and of the core PMU. QEMU itself ignores them without a fault. */
#pragma once

#include <stdint.h>

#include "tools/vm/plugin/tracer.h"

enum {
	MSR_PMU_END = 0x390
};

struct msrs {
	uint64_t control;
	uint64_t global_status;
	/* The counters never count; the kernel only checks that they keep what it wrote. */
	uint64_t pmu[MSR_PMU_END];
};

/* Call these just after the instruction has run. `ip` is that of the WRMSR. */
void msr_finish_read(const struct msrs *msrs, const struct tracer *tracer);
void msr_finish_write(struct msrs *msrs, struct tracer *tracer, uint64_t ip);

/* Raises the interrupt that a full output region has asked for. */
void msr_raise_pt_interrupt(struct msrs *msrs, struct tracer *tracer);
