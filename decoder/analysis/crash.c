#include "decoder/analysis/crash.h"

#include <Zydis/Zydis.h>
#include <signal.h>

#include "decoder/flow/instruction.h"
#include "decoder/threads/stack/reach.h"

/* Linux puts stacks above this. */
#define STACKS_START 0x700000000000
/* With this many frames, a fault among the stacks is no accident of the last one. */
#define DEEP_FRAMES 1000
#define RECURSIVE_FRAMES 32
/* A program does not outlive a smashed return by more instructions than this. */
#define DOOMED_INSNS 1000000

const struct thread *crash_thread(const Trace *trace, const struct record *signal)
{
	return tasks_find(trace->tasks, 0, signal->signal.pid, signal->signal.tid, signal->tsc);
}

GPtrArray *crash_signals(const Trace *trace, const struct selection *selection)
{
	GPtrArray *signals = g_ptr_array_new();

	for (size_t i = 0; i < trace->state->len; i++) {
		struct record *record = &g_array_index(trace->state, struct record, i);

		if (record->kind == RECORD_SIGNAL && record->signal.tid != TID_UNKNOWN &&
		    record->tsc >= selection->from_tsc && record->tsc <= selection->to_tsc &&
		    selection_has_thread_at(selection, crash_thread(trace, record), record->tsc))
			g_ptr_array_add(signals, record);
	}
	return signals;
}

static void keep_frames(struct snapshot *stack, size_t count)
{
	if (count < stack->frames->len)
		stack->ip = snapshot_frame(stack, count)->call_ip;
	g_array_set_size(stack->frames, count);
}

static void drop_kernel_frames(struct snapshot *stack)
{
	while (stack->frames->len && snapshot_top(stack)->kernel)
		keep_frames(stack, stack->frames->len - 1);
}

static size_t count_living_threads(const Trace *trace, const struct process *process, uint64_t tsc)
{
	g_autoptr(GPtrArray) threads = tasks_list(trace->tasks);
	size_t count = 0;

	for (size_t i = 0; i < threads->len; i++) {
		const struct thread *thread = threads->pdata[i];

		count += thread->process == process && thread->born_tsc <= tsc && thread->exit_tsc > tsc;
	}
	return count;
}

static void take_stacks(Workers *workers, uint64_t look_back, Crash *crash)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct selection selection = { .pids = g_array_append_val(pids, crash->thread->process->pid) };
	/* A thread that a signal kills in silence is named only at its exit, when it is known to be gone. */
	uint64_t tsc = MIN(crash->signal->tsc, crash->thread->exit_tsc - 1);

	crash->siblings = stacks_at(workers, &selection, tsc, look_back);
	crash->stack = (struct snapshot){ .thread = crash->thread, .tsc = tsc };
	for (size_t i = crash->siblings->len; i-- > 0;) {
		const struct snapshot *snapshot = &g_array_index(crash->siblings, struct snapshot, i);

		if (snapshot->thread == crash->thread) {
			crash->stack = *snapshot;
			g_array_ref(snapshot->frames);
		}
		if (snapshot->thread == crash->thread || snapshot->thread->process != crash->thread->process)
			g_array_remove_index(crash->siblings, i);
	}
	crash->stack.frames = crash->stack.frames ?: g_array_new(FALSE, FALSE, sizeof(struct frame));
	drop_kernel_frames(&crash->stack);

	size_t living = count_living_threads(workers_trace(workers), crash->thread->process, tsc);

	crash->silent_siblings = living - MIN(living, crash->siblings->len + 1);
}

struct watch {
	struct bad_return *last;
	uint64_t insns_then, insns_now;
};

static void note_stray(struct stack_pass *pass, struct stack *stack, const struct stray_return *stray)
{
	struct watch *watch = pass->context;
	struct bad_return *last = watch->last;

	if (stack->frames[stack->count - 1].kernel)
		return;
	g_array_append_vals(g_array_set_size(last->stack.frames, 0), stack->frames, stack->count);
	*last = (struct bad_return){
		{ .thread = stack->thread, .frames = last->stack.frames, .tsc = stack->tsc },
		stray->id,
		stray->expected_ip,
		stray->actual_ip,
		true
	};
	watch->insns_then = stack->insns;
}

static void note_end(struct stack_pass *pass, struct stack *stack)
{
	((struct watch *)pass->context)->insns_now = stack->insns;
}

/* Returns where the reading began; `*out_is_recent` tells whether the return can be the cause. */
static uint64_t find_bad_return(Workers *workers, uint64_t look_back, Crash *crash, bool *out_is_recent)
{
	struct watch watch = { .last = &crash->bad_return };
	struct selection selection = { .from_tsc = reach_tsc(workers_trace(workers), crash->stack.tsc,
							     look_back, BACKWARDS),
				       .to_tsc = crash->stack.tsc,
				       .thread = crash->thread };
	struct stack_pass pass = { .stray = note_stray, .finish = note_end, .context = &watch };

	crash->bad_return.stack.frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	stacks_run(workers, &selection, &pass);
	*out_is_recent = crash->bad_return.arrived && watch.insns_now - watch.insns_then < DOOMED_INSNS;
	return selection.from_tsc;
}

static bool is_fault_signal(int number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
}

/* Servers catch a fault, write a log and raise it again. */
static const struct frame *find_handler(const Crash *crash)
{
	const struct signal_record *signal = &crash->signal->signal;

	for (size_t i = crash->stack.frames->len;
	     is_fault_signal(signal->number) && signal->code <= 0 && i-- > 0;)
		if (snapshot_frame(&crash->stack, i)->kind == FRAME_SIGNAL)
			return snapshot_frame(&crash->stack, i);
	return NULL;
}

static bool is_named(const struct frame *frame, const char *const *symbols)
{
	return frame->function && frame->function->symbol &&
	       g_strv_contains(symbols, frame->function->symbol);
}

static const char *const protectors[] = { "__stack_chk_fail", "__stack_chk_fail_local", NULL };
static const char *const quitters[] = { "abort", "__assert_fail", "__chk_fail", "raise", "gsignal", NULL };

static const struct frame *find_giving_up(const Crash *crash)
{
	for (size_t i = 1; crash->signal->signal.number == SIGABRT && i < crash->stack.frames->len; i++)
		if (is_named(snapshot_frame(&crash->stack, i), protectors) ||
		    is_named(snapshot_frame(&crash->stack, i), quitters))
			return snapshot_frame(&crash->stack, i);
	return NULL;
}

static struct bytes code_at(const Trace *trace, const Crash *crash, uint64_t ip)
{
	struct mapping mapping = trace_mapping(trace, crash->thread, ip, crash->stack.tsc);

	return mapping_code(&mapping, ip, INSN_MAX_BYTES);
}

/* Whether all the memory that the instruction touches is on the stack. */
static bool uses_stack_alone(struct bytes code, bool by_frame_pointer)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;
	bool uses = false;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &instruction, operands)))
		return false;
	for (size_t i = 0; i < instruction.operand_count; i++) {
		if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		uses = operands[i].mem.index == ZYDIS_REGISTER_NONE &&
		       (operands[i].mem.base == ZYDIS_REGISTER_RSP ||
			(by_frame_pointer && operands[i].mem.base == ZYDIS_REGISTER_RBP));
		if (!uses)
			return false;
	}
	return uses;
}

/* The trace holds no stack pointer, so the instruction and the depth have to tell. */
static bool overflowed_stack(const Crash *crash, struct bytes code)
{
	const struct signal_record *signal = &crash->signal->signal;
	size_t depth = crash->stack.frames->len;

	if (signal->number != SIGSEGV ||
	    (signal->code > 0 && signal->code != SI_KERNEL && signal->address < NULL_PAGE_BYTES))
		return false;
	return uses_stack_alone(code, depth >= RECURSIVE_FRAMES) ||
	       ((depth >= DEEP_FRAMES || crash->stack.too_deep) && signal->address >= STACKS_START);
}

static const struct taken_branch *last_branch(const Crash *crash)
{
	return &g_array_index(crash->branches.taken, struct taken_branch, crash->branches.taken->len - 1);
}

/* A return faults without leaving if its address is not canonical, or the stack pointer is bad. */
static void take_refused_return(Crash *crash)
{
	struct snapshot *stack = &crash->bad_return.stack;

	g_array_unref(stack->frames);
	crash->bad_return = (struct bad_return){ .stack = crash->stack,
						 .expected_ip = snapshot_top(&crash->stack)->return_ip };
	g_array_ref(stack->frames);
}

static bool jumped_off_code(const Trace *trace, const Crash *crash)
{
	return crash->branches.called_fault &&
	       !trace_mapping(trace, crash->thread, crash->stack.ip, crash->stack.tsc).image;
}

/* The address without code has a frame of its own, which a jump puts in place of the culprit's. */
static void blame_wild_call(Crash *crash)
{
	const struct frame *top = crash->culprit;

	crash->cause = crash->stack.ip < NULL_PAGE_BYTES ? CRASH_NULL_CALL : CRASH_WILD_CALL;
	crash->culprit_ip = last_branch(crash)->from_ip;
	if (!top || !top->function || top->function->image)
		return;
	if (top->tail) {
		crash->culprit = NULL;
		return;
	}
	crash->culprit = snapshot_frame(&crash->stack, crash->stack.frames->len - (size_t)2);
	crash->culprit_ip = top->call_ip ?: crash->culprit_ip;
}

static void diagnose_fault(const Trace *trace, Crash *crash)
{
	struct bytes code = code_at(trace, crash, crash->stack.ip);

	if (jumped_off_code(trace, crash)) {
		blame_wild_call(crash);
	} else if (crash->culprit && instruction_decode(code).kind == NODE_RETURN) {
		take_refused_return(crash);
		crash->cause = CRASH_BAD_RETURN;
	} else {
		crash->cause = overflowed_stack(crash, code) ? CRASH_STACK_OVERFLOW : CRASH_FAULT;
	}
}

static void diagnose(const Trace *trace, Crash *crash, bool returned_astray)
{
	const struct signal_record *signal = &crash->signal->signal;

	crash->culprit = crash->gave_up_in ? crash->gave_up_in - 1 : snapshot_top(&crash->stack);
	crash->culprit_ip = crash->gave_up_in ? crash->branches.ip : crash->stack.ip;
	if (crash->gave_up_in && is_named(crash->gave_up_in, protectors)) {
		crash->cause = CRASH_STACK_PROTECTOR;
	} else if (returned_astray) {
		crash->cause = CRASH_BAD_RETURN;
		crash->culprit = snapshot_top(&crash->bad_return.stack);
		crash->culprit_ip = 0;
	} else if (crash->branches.faulted && is_fault_signal(signal->number) &&
		   (signal->code > 0 || crash->handled)) {
		diagnose_fault(trace, crash);
	}
}

Crash *crash_examine(Workers *workers, const struct record *signal, uint64_t look_back, size_t branch_count)
{
	const Trace *trace = workers_trace(workers);
	Crash *crash = g_new(Crash, 1);
	bool returned_astray;

	*crash = (Crash){ .signal = signal, .thread = crash_thread(trace, signal) };
	take_stacks(workers, look_back, crash);

	const struct frame *handler = find_handler(crash);

	if (handler) {
		crash->handled = true;
		crash->stack.tsc = handler->call_tsc - 1;
		keep_frames(&crash->stack, handler - snapshot_frame(&crash->stack, 0));
		drop_kernel_frames(&crash->stack);
	}

	uint64_t from_tsc = find_bad_return(workers, look_back, crash, &returned_astray);

	crash->gave_up_in = find_giving_up(crash);
	crash->branches = last_branches_find(workers, crash->thread, from_tsc, crash->stack.tsc,
					     crash->gave_up_in ? crash->gave_up_in->return_ip : 0,
					     MAX(branch_count, 1));
	if (!crash->gave_up_in && (crash->branches.faulted || crash->branches.ip))
		crash->stack.ip = crash->branches.ip;
	diagnose(trace, crash, returned_astray);
	return crash;
}

void crash_free(Crash *crash)
{
	if (!crash)
		return;
	g_array_unref(crash->stack.frames);
	g_array_unref(crash->bad_return.stack.frames);
	g_array_unref(crash->branches.taken);
	g_array_unref(crash->siblings);
	g_free(crash);
}
