#include "tools/vm/plugin/msr.h"

#include "tools/vm/plugin/control.h"

enum {
	MSR_PLATFORM_INFO = 0xce,
	MSR_GLOBAL_STATUS = 0x38e,
	MSR_GLOBAL_STATUS_RESET = 0x390,
	MSR_OUTPUT_BASE = 0x560,
	MSR_OUTPUT_MASK_POINTERS = 0x561,
	MSR_CONTROL = 0x570,
	MSR_STATUS = 0x571,
};

enum {
	STATUS_STOPPED = 1 << 5,
	STATUS_BYTE_COUNT_MASK = 0x1ffff,
	WRMSR_BYTES = 2,
};
#define GLOBAL_STATUS_PT (UINT64_C(1) << 55)

static bool is_pmu_storage(uint32_t number)
{
	switch (number) {
	case 0xc1 ... 0xc4: /* general counters */
	case 0x186 ... 0x189: /* their event selectors */
	case 0x309 ... 0x30b: /* fixed counters */
	case 0x38d: /* their control */
	case 0x38f: /* global control */
		return true;
	default:
		return false;
	}
}

static bool read_msr(const struct msrs *msrs, const struct output *output, uint32_t number, uint64_t *value)
{
	switch (number) {
	case MSR_PLATFORM_INFO:
		*value = core_bus_ratio << 8;
		return true;
	case MSR_GLOBAL_STATUS:
		*value = msrs->global_status;
		return true;
	case MSR_OUTPUT_BASE:
		*value = output->base;
		return true;
	case MSR_OUTPUT_MASK_POINTERS:
		*value = output->mask_pointers;
		return true;
	case MSR_CONTROL:
		*value = msrs->control;
		return true;
	case MSR_STATUS:
		*value = output->bytes_since_psb << 32 | (output->stopped ? STATUS_STOPPED : 0);
		return true;
	default:
		if (!is_pmu_storage(number))
			return false;
		*value = msrs->pmu[number];
		return true;
	}
}

void msr_finish_read(const struct msrs *msrs, const struct tracer *tracer)
{
	struct output output = tracer->packets.output;
	uint64_t value;

	/* The driver also reads the position while tracing, for AUX samples. */
	if (tracer->enabled)
		output_stop(&output);
	if (!read_msr(msrs, &output, guest_register(&tracer->cpu, GUEST_RCX), &value))
		return;
	guest_set_register(&tracer->cpu, GUEST_RAX, (uint32_t)value);
	guest_set_register(&tracer->cpu, GUEST_RDX, value >> 32);
}

static void write_control(struct msrs *msrs, struct tracer *tracer, uint64_t control, uint64_t ip)
{
	bool starts = control & ~msrs->control & CONTROL_TRACE;

	msrs->control = control;
	if (starts && !tracer->packets.output.stopped)
		tracer_enable(tracer, control, ip + WRMSR_BYTES);
	else if (tracer->enabled && !(control & CONTROL_TRACE))
		tracer_disable(tracer, ip);
}

void msr_finish_write(struct msrs *msrs, struct tracer *tracer, uint64_t ip)
{
	const struct guest_cpu *cpu = &tracer->cpu;
	struct output *output = &tracer->packets.output;
	uint32_t number = guest_register(cpu, GUEST_RCX);
	uint64_t value = guest_register(cpu, GUEST_RDX) << 32 | (uint32_t)guest_register(cpu, GUEST_RAX);

	switch (number) {
	case MSR_GLOBAL_STATUS_RESET:
		msrs->global_status &= ~value;
		break;
	case MSR_OUTPUT_BASE:
		output->base = value;
		break;
	case MSR_OUTPUT_MASK_POINTERS:
		output->mask_pointers = value;
		break;
	case MSR_CONTROL:
		write_control(msrs, tracer, value, ip);
		break;
	case MSR_STATUS:
		output->stopped = value & STATUS_STOPPED;
		output->bytes_since_psb = value >> 32 & STATUS_BYTE_COUNT_MASK;
		break;
	default:
		if (is_pmu_storage(number))
			msrs->pmu[number] = value;
	}
}

void msr_raise_pt_interrupt(struct msrs *msrs, struct tracer *tracer)
{
	tracer->packets.output.interrupt_due = false;
	msrs->global_status |= GLOBAL_STATUS_PT;
	guest_raise_nmi(&tracer->cpu);
}
