#include "tools/vm/plugin/guest.h"

#include <string.h>
#include <x86intrin.h>

#include "tools/vm/plugin/qemu.h"

void guest_cpu_init(struct guest_cpu *cpu, int index)
{
	cpu->index = index;
	cpu->register_value = g_byte_array_sized_new(sizeof(uint64_t));
}

uint64_t guest_register(const struct guest_cpu *cpu, enum guest_register name)
{
	uint64_t value = 0;

	g_byte_array_set_size(cpu->register_value, 0);
	x86_cpu_gdb_read_register(qemu_get_cpu(cpu->index), cpu->register_value, name);
	memcpy(&value, cpu->register_value->data, cpu->register_value->len);
	return value;
}

void guest_set_register(const struct guest_cpu *cpu, enum guest_register name, uint64_t value)
{
	x86_cpu_gdb_write_register(qemu_get_cpu(cpu->index), (uint8_t *)&value, name);
}

bool guest_read(const struct guest_cpu *cpu, uint64_t address, size_t size, void *out)
{
	return cpu_memory_rw_debug(qemu_get_cpu(cpu->index), address, out, size, false) == 0;
}

void *guest_ram(uint64_t physical_address, uint64_t size)
{
	uint64_t mapped_size = size;
	void *bytes = cpu_physical_memory_map(physical_address, &mapped_size, false);

	g_assert(bytes && mapped_size == size);
	cpu_physical_memory_unmap(bytes, size, false, 0);
	return bytes;
}

/*
 * QEMU's own accessor takes a spin lock, and a copy of the offset goes stale because QEMU nudges it
 * whenever two threads read the clock out of order. Reading the live offset has neither fault.
 */
uint64_t guest_tsc(void)
{
	return __rdtsc() + __atomic_load_n(&timers_state.cpu_ticks_offset, __ATOMIC_RELAXED);
}

void guest_raise_nmi(const struct guest_cpu *cpu)
{
	qemu_mutex_lock_iothread_impl(__FILE__, __LINE__);
	cpu_interrupt(qemu_get_cpu(cpu->index), CPU_INTERRUPT_NMI);
	qemu_mutex_unlock_iothread();
}

void guest_forget_translations(const struct guest_cpu *cpu)
{
	tb_flush(qemu_get_cpu(cpu->index));
}

void guest_resume_at(const struct guest_cpu *cpu, uint64_t address)
{
	guest_set_register(cpu, GUEST_RIP, address);
	cpu_loop_exit_noexc(qemu_get_cpu(cpu->index));
}
