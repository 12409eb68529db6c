/*
 * Tells a thread's own work in the kernel, which is its system calls and faults, from the interrupts and soft
 * interrupts that only borrow it, and whose work may be for anyone.
 */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/formats/encode/replay.h"

#define BORROWED_MAX_DEPTH 8

struct interrupt_rules {
	Symbols *symbols;
	uint64_t softirq_ip; /* 0 without the kernel's symbols: no kernel code is then known to be a thread's
				own */
};

/* One per thread. Zeroed, it does not know where the thread is. */
struct borrowed {
	bool known;
	uint64_t interrupted_ip; /* until the handler's first instruction is seen */
	enum node_kind last_kind;
	uint64_t last_call_end_ip;
	uint32_t depth;
	struct {
		uint64_t ip;
		enum node_kind by;
	} returns[BORROWED_MAX_DEPTH];
};

struct interrupt_rules interrupt_rules_for(const Trace *trace, Symbols *symbols);

/* Takes the thread's spans in order, each before its runs. */
void borrowed_take_span(struct borrowed *borrowed, const struct span *span);
/* Returns true if the run is the thread's own. */
bool borrowed_take_run(struct borrowed *borrowed, const struct interrupt_rules *rules, const struct run *run);
