#include "tools/vm/plugin/interrupts.h"

/* Linux maps the table here whatever KASLR does. */
#define DESCRIPTOR_TABLE_ADDRESS UINT64_C(0xfffffe0000000000)

enum {
	VECTOR_DEBUG = 1,
	VECTOR_NMI = 2,
	EXCEPTION_COUNT = 32,
	VECTOR_COUNT = 256,
	EXCEPTIONS_WITH_ERROR_CODE = 1 << 8 | 0x1f << 10 | 1 << 17 | 1 << 21 | 3 << 29,
};

struct gate {
	uint16_t offset_low;
	uint16_t selector;
	uint16_t attributes;
	uint16_t offset_middle;
	uint32_t offset_high;
	uint32_t reserved;
};

static uint64_t handlers[VECTOR_COUNT];

void interrupts_find_handlers(const struct guest_cpu *cpu)
{
	static gsize found;
	struct gate gates[VECTOR_COUNT];

	if (!g_once_init_enter(&found))
		return;
	if (!guest_read(cpu, DESCRIPTOR_TABLE_ADDRESS, sizeof(gates), gates))
		g_error("the guest's interrupt descriptor table is not where Linux keeps it");
	for (int i = 0; i < VECTOR_COUNT; i++)
		handlers[i] = (uint64_t)gates[i].offset_high << 32 | (uint64_t)gates[i].offset_middle << 16 |
			      gates[i].offset_low;
	g_once_init_leave(&found, 1);
}

int interrupt_vector(uint64_t address)
{
	if (!guest_is_kernel(address))
		return NOT_A_HANDLER;
	for (int vector = 0; vector < VECTOR_COUNT; vector++)
		if (handlers[vector] == address)
			return vector;
	return NOT_A_HANDLER;
}

bool interrupt_is_fault(int vector)
{
	return vector < EXCEPTION_COUNT && vector != VECTOR_DEBUG && vector != VECTOR_NMI;
}

struct interrupt_frame interrupt_read_frame(const struct guest_cpu *cpu, int vector, uint64_t rsp)
{
	struct interrupt_frame frame;

	if (vector < EXCEPTION_COUNT && EXCEPTIONS_WITH_ERROR_CODE >> vector & 1)
		rsp += sizeof(uint64_t);
	if (!guest_read(cpu, rsp, sizeof(frame), &frame))
		g_error("cannot read the stack frame of interrupt %d", vector);
	return frame;
}
