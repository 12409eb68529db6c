#include "decoder/library/handles.h"

static bool is_on(const struct flightpt_cursor *cursor, enum item_kind kind)
{
	return cursor->item && cursor->item->kind == kind;
}

const char *flightpt_id(struct flightpt_cursor *cursor)
{
	if (!cursor->item)
		return NULL;

	struct id id = item_id(cursor->trace, cursor->item);

	id_format(&id, cursor->id);
	return cursor->id;
}

const char *flightpt_comm(struct flightpt_cursor *cursor)
{
	return cursor->item && cursor->item->identity ? cursor->item->identity->comm : NULL;
}

bool flightpt_wall_ns(struct flightpt_cursor *cursor, uint64_t *out)
{
	return cursor->item && timebase_wall_ns(&cursor->trace->timebase, cursor->item->tsc, out);
}

bool flightpt_time_bounds(struct flightpt_cursor *cursor, int64_t *out_earliest_ns, int64_t *out_latest_ns)
{
	const struct timebase *timebase = &cursor->trace->timebase;

	if (!cursor->item || !timebase->timed)
		return false;

	struct time_bounds bounds = item_bounds(cursor->item);

	*out_earliest_ns = timebase_ns(timebase, bounds.earliest_tsc);
	*out_latest_ns = timebase_ns(timebase, bounds.latest_tsc);
	return true;
}

const struct flightpt_symbol *flightpt_symbol(struct flightpt_cursor *cursor)
{
	if (!is_on(cursor, ITEM_INSN))
		return NULL;

	const struct mapping *mapping = item_mapping(cursor->trace, cursor->item);
	const struct function *function = symbols_function(cursor->trace->symbols, mapping, cursor->item->ip);

	cursor->symbol = (struct flightpt_symbol){ function_name(function),
						   cursor->item->ip - function_ip(function, mapping),
						   image_file(mapping->named_image) };
	return &cursor->symbol;
}

const char *flightpt_disassembly(struct flightpt_cursor *cursor)
{
	if (!is_on(cursor, ITEM_INSN))
		return NULL;
	item_disassemble(cursor->trace, cursor->item, SYNTAX_ATT, &cursor->disassembly);
	return cursor->disassembly.text;
}

const char *flightpt_control_flow(struct flightpt_cursor *cursor)
{
	return is_on(cursor, ITEM_INSN) ? branch_name(item_branch(cursor->trace, cursor->item)) : NULL;
}

const struct flightpt_source *flightpt_source(struct flightpt_cursor *cursor, size_t depth)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));

	if (is_on(cursor, ITEM_INSN))
		symbols_source(cursor->trace->symbols, item_mapping(cursor->trace, cursor->item),
			       cursor->item->ip, frames);
	if (depth >= frames->len)
		return NULL;

	const struct source_frame *frame = &g_array_index(frames, struct source_frame, depth);

	cursor->source = (struct flightpt_source){ frame->function, frame->file, frame->line, frame->column };
	return &cursor->source;
}

const struct flightpt_event *flightpt_event(struct flightpt_cursor *cursor)
{
	if (!is_on(cursor, ITEM_EVENT))
		return NULL;

	const struct span *span = cursor->item->span;
	struct event event = item_event(cursor->trace, cursor->item, cursor->trace->manifest->start_tsc);
	bool is_gap = event.type == EVENT_GAP;

	cursor->event = (struct flightpt_event){
		.name = event.name,
		.cause = is_gap ? gap_cause_name(span->cause) : NULL,
		.file = is_gap && span->image ? span->image->path : NULL,
		.from_cpu = event.changes_cpu ? (int32_t)event.from_lane : FLIGHTPT_UNKNOWN,
		.payload = event.type == EVENT_PTWRITE ? span->payload : 0,
	};
	return &cursor->event;
}
