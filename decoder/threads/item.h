/* What can be told of an instruction or an event beyond its place and time. Any thread may ask. */
#pragma once

#include "decoder/code/disassembly.h"
#include "decoder/threads/cursor.h"

struct id item_id(const Trace *trace, const struct item *item);
struct time_bounds item_bounds(const struct item *item);

static inline const struct mapping *item_mapping(const Trace *trace, const struct item *item)
{
	return &trace->graph->placements[item->position.placement].mapping;
}

/* An instruction's bytes, its text, and what it does to the flow of control. */
struct bytes item_code(const Trace *trace, const struct item *item);
void item_disassemble(const Trace *trace, const struct item *item, enum syntax syntax,
		      struct disassembly *out);
enum node_kind item_branch(const Trace *trace, const struct item *item);
/* "call", "return", "jump", "cond jump", "far call", "far return", "far jump" or "other", as LLDB has them.
 */
const char *branch_name(enum node_kind kind);

struct event {
	enum span_event type; /* never EVENT_NONE */
	const char *name;
	bool changes_cpu; /* the thread's turn begins here, and its last one was on `from_lane` */
	uint32_t from_lane;
};

/* The thread's last turn is looked for back to `since_tsc`. */
struct event item_event(const Trace *trace, const struct item *item, uint64_t since_tsc);
