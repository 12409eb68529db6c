#include "decoder/analysis/last_branches.h"

#include "decoder/flow/instruction.h"
#include "decoder/threads/item.h"

/* A longer loop is not worth reading to its start. */
#define MAX_TIMES 100000

/* `after_ip` is the instruction that came next in the same span. */
static void take_insn(const Trace *trace, const struct item *item, uint64_t after_ip, GArray *taken)
{
	struct taken_branch branch = {
		.id = item_id(trace, item),
		.tsc = item->tsc,
		.kind = item_branch(trace, item),
		.times = 1,
		.from_ip = item->ip,
		.to_ip = item->insn + 1 == item->span->end_insn ? item->span->next_ip : after_ip,
	};
	bool fell_through =
		branch.kind == NODE_CONDITIONAL && branch.to_ip == item->ip + item_code(trace, item).size;

	if (branch.kind == NODE_FAR_CALL)
		branch.to_ip = 0;
	if (branch.kind <= NODE_PLAIN || fell_through)
		return;

	struct taken_branch *next = (struct taken_branch *)taken->data;

	if (taken->len && next->from_ip == branch.from_ip && next->to_ip == branch.to_ip &&
	    next->times < MAX_TIMES)
		next->times++;
	else
		g_array_prepend_val(taken, branch);
}

static void take_event(const struct span *span, struct last_branches *found)
{
	if (span->event == EVENT_INTERRUPT && !ip_is_kernel(span->ip) && !found->faulted) {
		found->faulted = true;
		found->ip = span->ip;
	}
}

static void take_last_insn(const Trace *trace, const struct item *item, struct last_branches *found)
{
	enum node_kind kind = item_branch(trace, item);

	found->last_id = item_id(trace, item);
	found->called_fault = found->faulted && (kind == NODE_INDIRECT_CALL || kind == NODE_INDIRECT_JUMP ||
						 kind == NODE_RETURN);
	found->ip = found->faulted ? found->ip : item->ip;
}

static bool is_end(const Trace *trace, const struct item *item, uint64_t return_ip)
{
	return !return_ip || (return_ip - item->ip <= INSN_MAX_BYTES &&
			      item->ip + item_code(trace, item).size == return_ip);
}

struct last_branches last_branches_find(Workers *workers, const struct thread *thread, uint64_t from_tsc,
					uint64_t to_tsc, uint64_t return_ip, size_t count)
{
	const Trace *trace = workers_trace(workers);
	struct selection selection = { .from_tsc = from_tsc, .to_tsc = to_tsc, .thread = thread };
	g_autoptr(Cursor) cursor = cursor_new(workers, &selection, CURSOR_ALL);
	struct last_branches found = { .taken = g_array_new(FALSE, FALSE, sizeof(struct taken_branch)) };
	uint64_t after_ip = 0;
	bool has_insn = false;

	for (const struct item *item; found.taken->len <= count && (item = cursor_step(cursor, BACKWARDS));) {
		if (item->kind == ITEM_EVENT) {
			if (has_insn && item->span->state == SPAN_GAP)
				break;
			if (!has_insn && !return_ip)
				take_event(item->span, &found);
			continue;
		}
		if (!has_insn && !ip_is_kernel(item->ip) && is_end(trace, item, return_ip)) {
			take_last_insn(trace, item, &found);
			has_insn = true;
		}
		if (has_insn && !ip_is_kernel(item->ip))
			take_insn(trace, item, after_ip, found.taken);
		after_ip = item->ip;
	}
	/* One more was needed to know how often the oldest was taken. */
	if (found.taken->len > count)
		g_array_remove_index(found.taken, 0);
	return found;
}
