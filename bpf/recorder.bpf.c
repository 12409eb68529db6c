/* Reports switches, wakeups, fatal signals and triggers. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/events.h"
#include "bpf/kernel_types.h"

#define SIGPIPE 13
#define SI_KERNEL 0x80
#define MAX_ANCESTORS 16
#define MAX_ELDERS 16384
/* A trigger on a hot function must not flood the buffer that also carries mappings. */
#define TRIGGER_SPACING_NS 10000000

/* The kernel offers its tracing helpers only to programs under a licence that is compatible with its own. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __s32 recorder_pid;
const volatile __u32 runqueue_trigger;
const volatile __u64 thresholds_ns[MAX_TRIGGERS];
__u64 quiet_until_ns[MAX_TRIGGERS];

/* Linux 6.2 to 6.14 keep the count in pcpu_hot. */
extern const int __preempt_count __ksym __weak;
extern const struct pcpu_hot pcpu_hot __ksym __weak;

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} schedule SEC(".maps"), notices SEC(".maps");

/* Too large for the stack. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct code_notice);
} code_notices SEC(".maps");

/* By pid: the oldest ancestor with the same root folder, which shows a process's files after it is gone. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_ELDERS);
	__type(key, __s32);
	__type(value, __s32);
} elders SEC(".maps");

struct wait {
	__u32 tid, trigger;
	__u64 stack_pointer; /* tells recursive calls apart */
};

/* When each timed call or wait began. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct wait);
	__type(value, __u64);
} waits SEC(".maps");

/* It runs twice for each switch, so it calls as few helpers as it can. */
static __always_inline long report(void *ctx, __u32 kind, const struct task_struct *running,
				   const struct task_struct *other)
{
	struct schedule_event event = { kind, running->tgid, running->pid, other->tgid, other->pid };

	return bpf_perf_event_output(ctx, &schedule, BPF_F_CURRENT_CPU, &event, sizeof(event));
}

static __always_inline long notify(void *ctx, struct notice *notice, __u32 kind, struct task_struct *task)
{
	notice->kind = kind;
	notice->pid = BPF_CORE_READ(task, tgid);
	notice->tid = BPF_CORE_READ(task, pid);
	BPF_CORE_READ_STR_INTO(&notice->comm, task, comm);
	BPF_CORE_READ_STR_INTO(&notice->process_comm, task, group_leader, comm);
	return bpf_perf_event_output(ctx, &notices, BPF_F_CURRENT_CPU, notice, sizeof(*notice));
}

/* The verifier wants the padding set too. */
#define EMPTY_NOTICE(name)  \
	struct notice name; \
	__builtin_memset(&(name), 0, sizeof(name))

static __always_inline struct task_struct *current(void)
{
	return bpf_get_current_task_btf();
}

static __always_inline __u32 switch_kind(bool preempt, const struct task_struct *prev)
{
	unsigned int state = prev->__state;

	if (preempt || !state)
		return SCHEDULE_PREEMPTED;
	if (state & TASK_DEAD)
		return SCHEDULE_DIES;
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ? SCHEDULE_BLOCKS
										      : SCHEDULE_SLEEPS;
}

static __always_inline bool cpu_is_idle(void)
{
	return current()->pid == 0;
}

static __always_inline bool in_interrupt(void)
{
	if (&pcpu_hot)
		return ((struct pcpu_hot *)bpf_this_cpu_ptr(&pcpu_hot))->preempt_count & INTERRUPT_MASK;
	if (&__preempt_count)
		return *(int *)bpf_this_cpu_ptr(&__preempt_count) & INTERRUPT_MASK;
	return cpu_is_idle();
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	report(ctx, switch_kind(preempt, prev), prev, next);
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *woken)
{
	report(ctx, in_interrupt() ? SCHEDULE_WAKE_IN_INTERRUPT : SCHEDULE_WAKE, current(), woken);
	return 0;
}

/* For a kernel whose symbol table has no variables, so that in_interrupt() cannot be loaded. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking_blind, struct task_struct *woken)
{
	report(ctx, cpu_is_idle() ? SCHEDULE_WAKE_IN_INTERRUPT : SCHEDULE_WAKE, current(), woken);
	return 0;
}

static __always_inline int inner_id(struct task_struct *task, unsigned int level)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = (void *)&pid->numbers + level * bpf_core_type_size(struct upid);

	return BPF_CORE_READ(upid, nr);
}

static __always_inline void elder_note(struct task_struct *task)
{
	void *mount = BPF_CORE_READ(task, fs, root.mnt), *folder = BPF_CORE_READ(task, fs, root.dentry);
	__s32 pid = BPF_CORE_READ(task, tgid), elder = pid;

	if (!mount || BPF_CORE_READ(task, pid) != pid)
		return;
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		task = BPF_CORE_READ(task, real_parent);

		__s32 ancestor = BPF_CORE_READ(task, tgid);

		if (!ancestor)
			break;
		if (BPF_CORE_READ(task, fs, root.mnt) == mount &&
		    BPF_CORE_READ(task, fs, root.dentry) == folder)
			elder = ancestor;
	}
	bpf_map_update_elem(&elders, &pid, &elder, BPF_ANY);
}

/* An exec renames the process before it maps anything. */
SEC("raw_tp/task_rename")
int BPF_PROG(on_rename, struct task_struct *task)
{
	elder_note(task);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_new_task, struct task_struct *task)
{
	unsigned int level = task->thread_pid->level;
	EMPTY_NOTICE(notice);

	report(ctx, SCHEDULE_WAKE, current(), task);
	elder_note(task);
	if (!level)
		return 0;
	notice.inner.pid = inner_id(task->group_leader, level);
	notice.inner.tid = inner_id(task, level);
	notify(ctx, &notice, NOTICE_INNER_IDS, task);
	return 0;
}

/* The recorder runs this on a CPU, to learn who is there and that the CPU's buffer still works. */
SEC("raw_tp")
int BPF_PROG(roll_call, enum outlet outlet)
{
	EMPTY_NOTICE(notice);

	if (outlet == OUTLET_SCHEDULE)
		return report(ctx, SCHEDULE_ROLL_CALL, current(), current());
	return notify(ctx, &notice, NOTICE_ROLL_CALL, current());
}

SEC("raw_tp/signal_deliver")
int BPF_PROG(on_signal, int number, struct kernel_siginfo *info, struct k_sigaction *action)
{
	EMPTY_NOTICE(notice);

	if (!signal_is_crash(number) || BPF_CORE_READ(action, sa.sa_handler))
		return 0;
	notice.signal.number = number;
	notice.signal.code = BPF_CORE_READ(info, si_code);
	if (notice.signal.code > 0 && notice.signal.code < SI_KERNEL)
		notice.signal.address = (__u64)BPF_CORE_READ(info, _sifields._sigfault._addr);
	notify(ctx, &notice, NOTICE_SIGNAL, current());
	return 0;
}

/* Other fatal signals are delivered as SIGKILL, so only the exit code names them. SIGPIPE is routine. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	int number = task->exit_code & 0x7f;
	EMPTY_NOTICE(notice);

	elder_note(task);
	if (!number || number == SIGPIPE || signal_is_crash(number) || task->pid != task->tgid)
		return 0;
	notice.signal.number = number;
	notify(ctx, &notice, NOTICE_SIGNAL, task);
	return 0;
}

/* A module's init code is freed as soon as it has run, long before the recorder could read it. */
static __always_inline void init_code_report(void *ctx, struct module *module)
{
	__u32 first = 0;
	struct code_notice *copy = bpf_map_lookup_elem(&code_notices, &first);
	bool has_layout = bpf_core_field_exists(module->init_layout);
	void *start = has_layout ? BPF_CORE_READ(module, init_layout.base)
				 : BPF_CORE_READ(module, mem[MOD_INIT_TEXT].base);
	__u64 size = has_layout ? BPF_CORE_READ(module, init_layout.text_size)
				: BPF_CORE_READ(module, mem[MOD_INIT_TEXT].size);

	/* Otherwise Clang checks a 32-bit copy, and the verifier sees no bound on the one that is used. */
	barrier_var(size);
	if (size > MAX_INIT_CODE_BYTES)
		size = MAX_INIT_CODE_BYTES;
	if (!copy || !size || bpf_probe_read_kernel(copy->bytes, size, start) < 0)
		return;
	copy->notice.kind = NOTICE_INIT_CODE;
	copy->notice.code.start = (__u64)start;
	copy->notice.code.size_bytes = size;
	bpf_perf_event_output(ctx, &notices, BPF_F_CURRENT_CPU, copy, sizeof(copy->notice) + size);
}

SEC("raw_tp/module_load")
int BPF_PROG(on_module, struct module *module)
{
	EMPTY_NOTICE(notice);

	BPF_CORE_READ_STR_INTO(&notice.module, module, name);
	notify(ctx, &notice, NOTICE_MODULE, current());
	init_code_report(ctx, module);
	return 0;
}

static __always_inline void fire(void *ctx, __u64 index, __u64 duration_ns, struct task_struct *task)
{
	__u64 now_ns = bpf_ktime_get_ns();
	EMPTY_NOTICE(notice);

	index %= MAX_TRIGGERS;
	if (duration_ns < thresholds_ns[index] || now_ns < quiet_until_ns[index] ||
	    BPF_CORE_READ(task, tgid) == recorder_pid)
		return;
	quiet_until_ns[index] = now_ns + TRIGGER_SPACING_NS;
	notice.trigger.index = index;
	notice.trigger.duration_ns = duration_ns;
	notify(ctx, &notice, NOTICE_TRIGGER, task);
}

static __always_inline void wait_begins(struct wait wait)
{
	__u64 now_ns = bpf_ktime_get_ns();

	bpf_map_update_elem(&waits, &wait, &now_ns, BPF_ANY);
}

static __always_inline void wait_ends(void *ctx, struct wait wait, struct task_struct *task)
{
	__u64 *since_ns = bpf_map_lookup_elem(&waits, &wait);

	if (!since_ns)
		return;
	fire(ctx, wait.trigger, bpf_ktime_get_ns() - *since_ns, task);
	bpf_map_delete_elem(&waits, &wait);
}

SEC("uprobe")
int on_call(struct pt_regs *regs)
{
	fire(regs, bpf_get_attach_cookie(regs), 0, current());
	return 0;
}

SEC("uprobe")
int on_timed_call(struct pt_regs *regs)
{
	wait_begins((struct wait){ bpf_get_current_pid_tgid(), bpf_get_attach_cookie(regs), regs->sp });
	return 0;
}

SEC("uretprobe")
int on_timed_return(struct pt_regs *regs)
{
	struct wait wait = { bpf_get_current_pid_tgid(), bpf_get_attach_cookie(regs),
			     regs->sp - sizeof(long) };

	wait_ends(regs, wait, current());
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_queue_wakeup, struct task_struct *task)
{
	wait_begins((struct wait){ task->pid, runqueue_trigger, 0 });
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_queue_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct wait leaving = { prev->pid, runqueue_trigger, 0 };

	/* A thread can be woken while it still runs, which starts no wait. */
	if (prev->pid && switch_kind(preempt, prev) == SCHEDULE_PREEMPTED)
		wait_begins(leaving);
	else
		bpf_map_delete_elem(&waits, &leaving);
	wait_ends(ctx, (struct wait){ next->pid, runqueue_trigger, 0 }, next);
	return 0;
}
