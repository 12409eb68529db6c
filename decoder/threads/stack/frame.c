#include "decoder/threads/stack/frame.h"

const char *frame_kind_name(enum frame_kind kind, const struct function *function)
{
	static const char *const markers[FRAME_KINDS] = {
		[FRAME_SYSCALL] = "[syscall]",
		[FRAME_INTERRUPT] = "[interrupt]",
		[FRAME_KERNEL] = "[kernel]",
		[FRAME_SIGNAL] = "[signal]",
	};

	return function ? function_name(function) : markers[kind];
}

const char *frame_name(const struct frame *frame)
{
	return frame_kind_name(frame->kind, frame->function);
}

const char *frame_end_name(enum frame_end end)
{
	static const char *const names[] = {
		[END_RETURN] = "return", [END_TAIL] = "tail", [END_UNWIND] = "unwind",
		[END_GAP] = "gap",	 [END_OPEN] = "open", [END_SUSPENDED] = "unwind",
	};

	return names[end];
}

struct time_bounds stack_bounds(const struct stack *stack)
{
	const struct span *span = stack->span;
	struct time_bounds bounds = { stack->tsc, stack->tsc };

	if (!span)
		return bounds;
	if (stack->insn > span->first_insn)
		bounds = flow_insn_bounds(stack->flow, span, stack->insn - 1);
	else
		bounds = flow_event_bounds(stack->flow, span);
	return (struct time_bounds){ MIN(bounds.earliest_tsc, stack->tsc),
				     MAX(bounds.latest_tsc, stack->tsc) };
}

static unsigned int id_hash(const void *key)
{
	const struct id *id = key;

	return (id->lane * 31 + id->unit) * 1000003 + id->ordinal;
}

static gboolean ids_equal(const void *a, const void *b)
{
	return id_equal(a, b);
}

GHashTable *frame_table_new(GDestroyNotify free_id, GDestroyNotify free_value)
{
	return g_hash_table_new_full(id_hash, ids_equal, free_id, free_value);
}
