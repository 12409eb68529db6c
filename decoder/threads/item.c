#include "decoder/threads/item.h"

#include "bundle/search.h"

/* How far back the search for a thread's last turn looks at first: some 20 microseconds. */
#define FIRST_REACH_TICKS 65536

struct id item_id(const Trace *trace, const struct item *item)
{
	return item->kind == ITEM_INSN ? id_of_insn(item->flow, item->insn)
				       : id_of_event(trace, item->flow, item->span);
}

struct time_bounds item_bounds(const struct item *item)
{
	if (item->kind == ITEM_INSN)
		return flow_insn_bounds(item->flow, item->span, item->insn);

	struct time_bounds bounds = flow_event_bounds(item->flow, item->span);

	bounds.latest_tsc = MAX(bounds.latest_tsc, item->tsc);
	return bounds;
}

struct bytes item_code(const Trace *trace, const struct item *item)
{
	const struct mapping *mapping = item_mapping(trace, item);
	uint8_t size = trace->graph->nodes[item->position.node].lengths[item->index_in_node];

	return mapping_code(mapping, item->ip, size);
}

void item_disassemble(const Trace *trace, const struct item *item, enum syntax syntax,
		      struct disassembly *out)
{
	disassemble(item_code(trace, item), item->ip,
		    trace->graph->nodes[item->position.node].narrow_bits ?: 64, syntax, out);
}

enum node_kind item_branch(const Trace *trace, const struct item *item)
{
	const struct node *node = &trace->graph->nodes[item->position.node];

	return item->index_in_node + 1 == node->insns ? node->kind : NODE_PLAIN;
}

const char *branch_name(enum node_kind kind)
{
	static const char *const names[] = {
		[NODE_JUMP] = "jump",	       [NODE_INDIRECT_JUMP] = "jump",	 [NODE_CALL] = "call",
		[NODE_INDIRECT_CALL] = "call", [NODE_CONDITIONAL] = "cond jump", [NODE_RETURN] = "return",
		[NODE_FAR_CALL] = "far call",  [NODE_FAR_RETURN] = "far return", [NODE_FAR_JUMP] = "far jump",
	};

	return kind < G_N_ELEMENTS(names) && names[kind] ? names[kind] : "other";
}

/* When the thread last left the lane between the two times, or 0. */
static uint64_t last_departure(const Trace *trace, uint32_t lane, const struct thread *thread,
			       uint64_t from_tsc, uint64_t to_tsc)
{
	Stream *stream = bundle_stream(trace->bundle, STREAM_SCHEDULE, lane);

	for (size_t index = MIN(stream_find(stream, to_tsc + 1) + 1, stream_count(stream)); index--;) {
		g_autoptr(GArray) page = schedule_page(trace->schedule, lane, index);
		const struct schedule_event *events = (const struct schedule_event *)page->data;

		for (size_t at = FIRST_WHERE(i, page->len, events[i].tsc > to_tsc); at--;) {
			if (events[at].tsc < from_tsc)
				return 0;
			if (events[at].kind == RECORD_SWITCH && events[at].from == thread)
				return events[at].tsc;
		}
	}
	return 0;
}

/* The schedule answers this, so that it costs no decoding and is the same in both directions. */
static bool find_last_lane(const Trace *trace, const struct item *item, uint64_t since_tsc,
			   uint32_t *out_lane)
{
	const struct thread *thread = item->span->thread;
	uint64_t floor_tsc = MAX(since_tsc, thread->born_tsc), latest_tsc = 0;

	for (uint64_t to_tsc = item->tsc, reach = FIRST_REACH_TICKS; to_tsc > floor_tsc && !latest_tsc;
	     reach |= reach << 2) {
		uint64_t from_tsc = to_tsc - MIN(reach, to_tsc - floor_tsc);

		for (size_t i = 0; i < trace->lanes->len; i++) {
			uint32_t lane = g_array_index(trace->lanes, uint32_t, i);
			uint64_t tsc = last_departure(trace, lane, thread, MAX(from_tsc, latest_tsc), to_tsc);

			if (tsc > latest_tsc) {
				latest_tsc = tsc;
				*out_lane = lane;
			}
		}
		to_tsc = from_tsc;
	}
	return latest_tsc;
}

struct event item_event(const Trace *trace, const struct item *item, uint64_t since_tsc)
{
	const struct span *span = item->span;
	struct event event = { .type = span->state == SPAN_GAP ? EVENT_GAP : span->event ?: EVENT_SWITCH };

	event.changes_cpu = span_starts_turn(item->flow, span) && !span->thread->idle &&
			    find_last_lane(trace, item, since_tsc, &event.from_lane) &&
			    event.from_lane != item->flow->unit.lane;
	if (event.changes_cpu && event.type == EVENT_RESUME)
		event.type = EVENT_SWITCH;
	event.name =
		event.changes_cpu && event.type == EVENT_SWITCH ? "cpu change" : span_event_name(event.type);
	return event;
}
