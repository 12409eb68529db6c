/* The emulated machine as the model sees it. A CPU is used only from the thread that runs it. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

/* Numbered as in QEMU's GDB stub. */
enum guest_register {
	GUEST_RAX = 0,
	GUEST_RBX = 1,
	GUEST_RCX = 2,
	GUEST_RDX = 3,
	GUEST_RSP = 7,
	GUEST_RIP = 16,
	GUEST_CS = 18,
	GUEST_CR3 = 29,
};

struct guest_cpu {
	int index;
	GByteArray *register_value;
};

static inline bool guest_is_kernel(uint64_t address)
{
	return (int64_t)address < 0;
}

void guest_cpu_init(struct guest_cpu *cpu, int index);
uint64_t guest_register(const struct guest_cpu *cpu, enum guest_register name);
void guest_set_register(const struct guest_cpu *cpu, enum guest_register name, uint64_t value);

/* Reads through the CPU's page tables; false if a page is not mapped. */
bool guest_read(const struct guest_cpu *cpu, uint64_t address, size_t size, void *out);

/* Guest RAM stays at one host address for the life of the machine. */
void *guest_ram(uint64_t physical_address, uint64_t size);

/* Exactly what RDTSC would give the guest now. */
uint64_t guest_tsc(void);

void guest_raise_nmi(const struct guest_cpu *cpu);

/* Has all translated code thrown away before the CPU runs its next block. */
void guest_forget_translations(const struct guest_cpu *cpu);

/* Abandons the running block. */
[[noreturn]] void guest_resume_at(const struct guest_cpu *cpu, uint64_t address);
