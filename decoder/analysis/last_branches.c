#include "decoder/analysis/last_branches.h"

#include "decoder/threads/item.h"

/* `after_ip` is the instruction that came next in the same span. */
static void take_insn(const Trace *trace, const struct item *item, uint64_t after_ip, GArray *taken)
{
	struct taken_branch branch = {
		.id = item_id(trace, item),
		.tsc = item->tsc,
		.kind = item_branch(trace, item),
		.from_ip = item->ip,
		.to_ip = item->insn + 1 == item->span->end_insn ? item->span->next_ip : after_ip,
	};
	bool fell_through =
		branch.kind == NODE_CONDITIONAL && branch.to_ip == item->ip + item_code(trace, item).size;

	if (branch.kind == NODE_FAR_CALL)
		branch.to_ip = 0;
	if (branch.kind > NODE_PLAIN && !fell_through)
		g_array_prepend_val(taken, branch);
}

static const struct item *start(Cursor *cursor, const struct id *last, uint64_t *out_after_ip)
{
	const struct item *item = NULL;
	struct error *err = last ? cursor_seek_id(cursor, last, FORWARDS, &item) : NULL;

	error_free(err);
	if (item) {
		item = cursor_step(cursor, FORWARDS);
		*out_after_ip = item ? item->ip : 0;
	}
	return cursor_step(cursor, BACKWARDS);
}

struct last_branches last_branches_find(Workers *workers, const struct thread *thread, uint64_t from_tsc,
					uint64_t to_tsc, const struct id *last, size_t count)
{
	const Trace *trace = workers_trace(workers);
	struct selection selection = { .from_tsc = from_tsc, .to_tsc = to_tsc, .thread = thread };
	g_autoptr(Cursor) cursor = cursor_new(workers, &selection, CURSOR_ALL);
	struct last_branches found = { .taken = g_array_new(FALSE, FALSE, sizeof(struct taken_branch)) };
	uint64_t after_ip = 0;
	bool has_insn = false;

	for (const struct item *item = start(cursor, last, &after_ip); item && found.taken->len < count;
	     item = cursor_step(cursor, BACKWARDS)) {
		const struct span *span = item->span;

		if (item->kind == ITEM_EVENT) {
			if (span->state == SPAN_GAP && has_insn)
				break;
			if (span->event == EVENT_INTERRUPT && !ip_is_kernel(span->ip) && !has_insn &&
			    !found.faulted)
				found = (struct last_branches){ found.taken, .faulted = true,
								.ip = span->ip };
			continue;
		}
		if (!ip_is_kernel(item->ip)) {
			take_insn(trace, item, after_ip, found.taken);
			if (!has_insn) {
				found.last_id = item_id(trace, item);
				found.landed_on_fault = found.faulted && found.taken->len;
				found.ip = found.faulted ? found.ip : item->ip;
			}
			has_insn = true;
		}
		after_ip = item->ip;
	}
	return found;
}
