/* A QEMU plugin that gives the guest Intel PT. This file hooks the model into translated code. */
#include "tools/vm/plugin/cpuid.h"
#include "tools/vm/plugin/msr.h"
#include "tools/vm/plugin/qemu.h"
#include "tools/vm/plugin/tracer.h"

#define EXPORTED __attribute__((visibility("default")))

enum {
	MAX_CPUS = 256,
	OPCODE_INT3 = 0xcc,
};

/* QEMU calls back only before an instruction, so the results of one are amended before the next. */
struct amendment {
	enum instruction_kind kind;
	uint64_t ip;
	uint32_t leaf;
	uint32_t subleaf;
};

struct processor {
	struct amendment pending;
	struct tracer tracer;
	struct msrs msrs;
};

static struct processor processors[MAX_CPUS];

/* The firmware and the kernel's decompressor are left alone. */
static _Atomic bool kernel_started;

static GPtrArray *blocks;
static GMutex blocks_lock;

static void before_cpuid(unsigned int index, void *)
{
	const struct guest_cpu *cpu = &processors[index].tracer.cpu;

	processors[index].pending = (struct amendment){
		.kind = INSTRUCTION_CPUID,
		.leaf = guest_register(cpu, GUEST_RAX),
		.subleaf = guest_register(cpu, GUEST_RCX),
	};
}

static void before_rdmsr(unsigned int index, void *)
{
	processors[index].pending = (struct amendment){ .kind = INSTRUCTION_RDMSR };
}

static void before_wrmsr(unsigned int index, void *ip)
{
	processors[index].pending = (struct amendment){ .kind = INSTRUCTION_WRMSR, .ip = (uintptr_t)ip };
}

/* QEMU would raise #UD, and the kernel would oops. */
static void replace_rdpmc(unsigned int index, void *next_ip)
{
	const struct guest_cpu *cpu = &processors[index].tracer.cpu;

	guest_set_register(cpu, GUEST_RAX, 0);
	guest_set_register(cpu, GUEST_RDX, 0);
	guest_resume_at(cpu, (uintptr_t)next_ip);
}

static void amend_results(unsigned int index, void *)
{
	struct processor *processor = &processors[index];
	struct amendment *pending = &processor->pending;

	if (pending->kind == INSTRUCTION_CPUID)
		cpuid_amend(&processor->tracer.cpu, pending->leaf, pending->subleaf);
	else if (pending->kind == INSTRUCTION_RDMSR)
		msr_finish_read(&processor->msrs, &processor->tracer);
	else if (pending->kind == INSTRUCTION_WRMSR)
		msr_finish_write(&processor->msrs, &processor->tracer, pending->ip);
	pending->kind = INSTRUCTION_OTHER;
}

/*
 * QEMU 7.2 misses a write to code that another CPU is just translating. When the kernel patches its text,
 * that can leave the temporary INT3 in a block for good, and the guest would trap on it for ever.
 */
static void retranslate_if_stale(const struct guest_cpu *cpu, const struct block *block)
{
	uint8_t opcode;

	if (guest_read(cpu, block->last_ip, sizeof(opcode), &opcode) && opcode != OPCODE_INT3) {
		guest_forget_translations(cpu);
		guest_resume_at(cpu, block->start_ip);
	}
}

static void before_block(unsigned int index, void *data)
{
	struct processor *processor = &processors[index];
	struct tracer *tracer = &processor->tracer;
	struct block *block = data;

	if (processor->pending.kind != INSTRUCTION_OTHER)
		amend_results(index, NULL);
	if (block->last_kind == INSTRUCTION_INT3 && guest_is_kernel(block->last_ip))
		retranslate_if_stale(&tracer->cpu, block);
	if (tracer->enabled)
		tracer_enter_block(tracer, block);
	if (tracer->packets.output.interrupt_due)
		msr_raise_pt_interrupt(&processor->msrs, tracer);
}

static void before_last_instruction(unsigned int index, void *block)
{
	tracer_reach_last_instruction(&processors[index].tracer, block);
}

static void *as_callback_data(uint64_t ip)
{
	return (void *)(uintptr_t)ip;
}

/* Returns whether the instruction's results will need amending. */
static bool hook_instruction(struct qemu_plugin_insn *insn, enum instruction_kind kind, uint64_t ip,
			     uint64_t next_ip)
{
	static qemu_plugin_exec_fn *const hooks[] = {
		[INSTRUCTION_CPUID] = before_cpuid,
		[INSTRUCTION_RDMSR] = before_rdmsr,
		[INSTRUCTION_WRMSR] = before_wrmsr,
		[INSTRUCTION_RDPMC] = replace_rdpmc,
	};

	if (!hooks[kind] || (kind != INSTRUCTION_CPUID && !guest_is_kernel(ip)))
		return false;
	qemu_plugin_register_vcpu_insn_exec_cb(insn, hooks[kind], QEMU_PLUGIN_CB_RW_REGS,
					       as_callback_data(kind == INSTRUCTION_RDPMC ? next_ip : ip));
	return true;
}

static struct block *block_new(uint64_t start_ip)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&blocks_lock);
	struct block *block = g_new0(struct block, 1);

	block->start_ip = start_ip;
	block->vector = VECTOR_NOT_LOOKED_UP;
	g_ptr_array_add(blocks, block);
	return block;
}

/* All CPUs are stopped while QEMU drops its translations. */
static void forget_blocks([[maybe_unused]] uint64_t id)
{
	g_ptr_array_set_size(blocks, 0);
}

static void translate_block([[maybe_unused]] uint64_t id, struct qemu_plugin_tb *tb)
{
	if (guest_is_kernel(qemu_plugin_tb_vaddr(tb)))
		kernel_started = true;
	if (!kernel_started)
		return;

	struct block *block = block_new(qemu_plugin_tb_vaddr(tb));
	struct qemu_plugin_insn *insn = NULL;
	bool amends = false;

	for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
		insn = qemu_plugin_tb_get_insn(tb, i);
		block->last_ip = qemu_plugin_insn_vaddr(insn);
		block->end_ip = block->last_ip + qemu_plugin_insn_size(insn);
		block->last_kind =
			instruction_classify(qemu_plugin_insn_data(insn), qemu_plugin_insn_size(insn));
		if (amends)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, amend_results, QEMU_PLUGIN_CB_RW_REGS,
							       NULL);
		amends = hook_instruction(insn, block->last_kind, block->last_ip, block->end_ip);
	}
	if (block->last_kind != INSTRUCTION_OTHER)
		qemu_plugin_register_vcpu_insn_exec_cb(insn, before_last_instruction, QEMU_PLUGIN_CB_NO_REGS,
						       block);
	qemu_plugin_register_vcpu_tb_exec_cb(tb, before_block, QEMU_PLUGIN_CB_RW_REGS, block);
}

static void add_cpu([[maybe_unused]] uint64_t id, unsigned int index)
{
	g_assert(index < MAX_CPUS);
	guest_cpu_init(&processors[index].tracer.cpu, (int)index);
}

unsigned int core_bus_ratio;

EXPORTED int qemu_plugin_version = 1;

EXPORTED int qemu_plugin_install(uint64_t id, [[maybe_unused]] const void *info, int argc, char **argv)
{
	for (int i = 0; i < argc; i++)
		if (g_str_equal(argv[i], "coarse_mtc=on"))
			cpuid_offer_only_coarse_mtc();
		else if (g_str_has_prefix(argv[i], "ratio="))
			core_bus_ratio = g_ascii_strtoull(argv[i] + strlen("ratio="), NULL, 10);
	blocks = g_ptr_array_new_with_free_func(g_free);
	qemu_plugin_register_vcpu_init_cb(id, add_cpu);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate_block);
	qemu_plugin_register_flush_cb(id, forget_blocks);
	return 0;
}
