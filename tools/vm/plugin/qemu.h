/* What the plugin takes from QEMU 7.2, which installs no header for it. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

/* The plugin interface, version 1. */

struct qemu_plugin_tb;
struct qemu_plugin_insn;

enum qemu_plugin_cb_flags {
	QEMU_PLUGIN_CB_NO_REGS,
	QEMU_PLUGIN_CB_R_REGS,
	QEMU_PLUGIN_CB_RW_REGS,
};

typedef void qemu_plugin_exec_fn(unsigned int cpu_index, void *data);

void qemu_plugin_register_vcpu_init_cb(uint64_t id, void (*callback)(uint64_t id, unsigned int cpu_index));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
					   void (*callback)(uint64_t id, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, qemu_plugin_exec_fn *callback,
					  enum qemu_plugin_cb_flags flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn, qemu_plugin_exec_fn *callback,
					    enum qemu_plugin_cb_flags flags, void *data);
void qemu_plugin_register_flush_cb(uint64_t id, void (*callback)(uint64_t id));
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);

/* Internals that Debian's binary happens to export. Only guest.c uses them. */

typedef struct CPUState CPUState;

extern struct {
	int64_t cpu_ticks_prev;
	int64_t cpu_ticks_offset;
} timers_state;

enum {
	CPU_INTERRUPT_NMI = 0x200
};

CPUState *qemu_get_cpu(int index);
int x86_cpu_gdb_read_register(CPUState *cpu, GByteArray *value, int number);
int x86_cpu_gdb_write_register(CPUState *cpu, uint8_t *value, int number);
int cpu_memory_rw_debug(CPUState *cpu, uint64_t address, void *bytes, size_t size, bool is_write);
void *cpu_physical_memory_map(uint64_t address, uint64_t *size, bool is_write);
void cpu_physical_memory_unmap(void *bytes, uint64_t size, bool is_write, uint64_t accessed_size);
void cpu_interrupt(CPUState *cpu, int mask);
void qemu_mutex_lock_iothread_impl(const char *file, int line);
void qemu_mutex_unlock_iothread(void);
void tb_flush(CPUState *cpu);
[[noreturn]] void cpu_loop_exit_noexc(CPUState *cpu);
