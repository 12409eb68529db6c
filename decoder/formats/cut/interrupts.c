#include "decoder/formats/cut/interrupts.h"

#include "decoder/formats/kallsyms.h"

struct interrupt_rules interrupt_rules_for(const Trace *trace, Symbols *symbols)
{
	struct interrupt_rules rules = { symbols, 0 };

	for (size_t i = 0; trace->manifest->traces_kernel && !rules.softirq_ip && i < trace->state->len;
	     i++) {
		const struct record *record = &g_array_index(trace->state, struct record, i);
		const struct image *image = record->kind == RECORD_MAP && record->map.pid == PID_KERNEL
						    ? images_find(trace->images, record->map.image)
						    : NULL;

		if (image && image->symbols)
			rules.softirq_ip =
				kallsyms_address(content_read(image->symbols, 0, UINT64_MAX), "__do_softirq");
	}
	return rules;
}

static bool is_fault(const struct interrupt_rules *rules, const struct run *run)
{
	const char *name = symbols_function(rules->symbols, &run->placement->mapping, run->ip)->symbol ?: "";

	return g_str_has_prefix(name, "asm_exc_") && strcmp(name, "asm_exc_nmi") != 0 &&
	       strcmp(name, "asm_exc_machine_check") != 0;
}

static void borrow(struct borrowed *borrowed, uint64_t return_ip, enum node_kind by)
{
	if (borrowed->depth == BORROWED_MAX_DEPTH) {
		borrowed->known = false;
		return;
	}
	borrowed->returns[borrowed->depth].ip = return_ip;
	borrowed->returns[borrowed->depth++].by = by;
}

static void take_arrival(struct borrowed *borrowed, uint64_t ip)
{
	for (uint32_t i = borrowed->depth; i-- > 0;) {
		if (borrowed->returns[i].ip == ip && borrowed->returns[i].by == borrowed->last_kind) {
			borrowed->depth = i;
			break;
		}
	}
	borrowed->last_kind = NODE_PLAIN;
}

void borrowed_take_span(struct borrowed *borrowed, const struct span *span)
{
	if (span->state == SPAN_GAP) {
		*borrowed = (struct borrowed){};
	} else if (span->event == EVENT_SWITCH) {
		/* No thread is switched out in the middle of an interrupt's work. */
		borrowed->known = true;
	} else if (span->event == EVENT_INTERRUPT && span->state == SPAN_RUNNING) {
		take_arrival(borrowed, span->ip);
		if (borrowed->interrupted_ip)
			borrow(borrowed, borrowed->interrupted_ip, NODE_FAR_RETURN);
		borrowed->interrupted_ip = span->ip;
	}
}

bool borrowed_take_run(struct borrowed *borrowed, const struct interrupt_rules *rules, const struct run *run)
{
	if (!ip_is_kernel(run->ip)) {
		borrowed->known = true;
		borrowed->interrupted_ip = borrowed->depth = 0;
		return true;
	}
	take_arrival(borrowed, run->ip);
	if (borrowed->interrupted_ip && (borrowed->depth || !is_fault(rules, run)))
		borrow(borrowed, borrowed->interrupted_ip, NODE_FAR_RETURN);
	else if (run->ip == rules->softirq_ip && !borrowed->depth)
		borrow(borrowed, borrowed->last_call_end_ip, NODE_RETURN);
	borrowed->interrupted_ip = 0;
	borrowed->last_kind = run->kind;
	if (run->kind == NODE_CALL)
		borrowed->last_call_end_ip = run->end_ip;
	return rules->softirq_ip && borrowed->known && !borrowed->depth;
}
