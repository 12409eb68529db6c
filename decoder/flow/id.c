#include "decoder/flow/id.h"

#include "bundle/decimal.h"
#include "bundle/search.h"
#include "decoder/flow/decoder.h"

struct id id_of_insn(const struct flow *flow, uint64_t insn)
{
	return (struct id){ .lane = flow->unit.lane, .unit = flow->unit.sequence, .ordinal = insn };
}

/* Without time, holes differ only in the chunk that follows them. */
static uint64_t hole_name(const Trace *trace, const struct unit *unit)
{
	return trace->manifest->timed ? unit->from_tsc - MIN(unit->from_tsc, trace->manifest->origin_tsc)
				      : unit->sequence;
}

struct id id_of_event(const Trace *trace, const struct flow *flow, const struct span *span)
{
	const struct unit *unit = &flow->unit;

	return (struct id){ unit->lane, unit->hole, true,
			    unit->hole ? hole_name(trace, unit) : unit->sequence, span - flow->spans };
}

bool id_equal(const struct id *a, const struct id *b)
{
	return id_same_prefix(a, b) && a->ordinal == b->ordinal;
}

static inline char *put_field(char *out, char mark, uint64_t number, char end)
{
	if (mark)
		*out++ = mark;
	out = decimal_put(out, number);
	*out++ = end;
	return out;
}

size_t id_format(const struct id *id, char out[ID_TEXT_BYTES])
{
	char *end = put_field(out, 0, id->lane, '.');

	end = put_field(end, id->in_hole ? 'h' : 0, id->unit, '.');
	return put_field(end, id->is_event ? 'e' : 0, id->ordinal, '\0') - out - 1;
}

static bool field_parse(const char *field, char mark, bool *marked, uint64_t *number)
{
	*marked = field[0] == mark;
	return g_ascii_string_to_unsigned(field + *marked, 10, 0, UINT64_MAX, number, NULL);
}

struct error *id_parse(const char *text, struct id *out)
{
	g_auto(GStrv) fields = g_strsplit(text, ".", -1);
	uint64_t lane;

	if (g_strv_length(fields) != 3 ||
	    !g_ascii_string_to_unsigned(fields[0], 10, 0, UINT32_MAX, &lane, NULL) ||
	    !field_parse(fields[1], 'h', &out->in_hole, &out->unit) ||
	    !field_parse(fields[2], 'e', &out->is_event, &out->ordinal))
		return error_remedy(error_new("\"%s\" is not an id", text),
				    "ids look like 3.120.4711; calls, latency and insns print them");
	out->lane = lane;
	return NULL;
}

static bool find_hole(const Trace *trace, const struct id *id, struct unit *out)
{
	uint64_t tsc = trace->manifest->timed ? trace->manifest->origin_tsc + id->unit : 0;

	for (bool more = unit_first(trace, id->lane, tsc, out); more && out->from_tsc <= tsc;
	     more = unit_next(trace, out))
		if (out->hole && hole_name(trace, out) == id->unit)
			return true;
	return false;
}

static bool find_position(const struct flow *flow, const struct id *id, struct id_target *out)
{
	out->span = id->is_event ? id->ordinal
				 : FIRST_WHERE(i, flow->span_count, flow->spans[i].end_insn > id->ordinal);
	if (out->span >= flow->span_count)
		return false;

	const struct span *span = &flow->spans[out->span];
	struct pace pace = pace_over(flow, span);

	if (!id->is_event && id->ordinal < span->first_insn)
		return false;
	out->thread = span->thread;
	out->tsc = id->is_event ? span->start_tsc : pace_tsc(&pace, id->ordinal);
	out->bounds =
		id->is_event ? flow_event_bounds(flow, span) : flow_insn_bounds(flow, span, id->ordinal);
	return true;
}

struct error *id_resolve(const Trace *trace, const struct id *id, struct id_target *out)
{
	bool found = id->in_hole ? find_hole(trace, id, &out->unit)
				 : unit_named(trace, id->lane, id->unit, &out->unit);
	char text[ID_TEXT_BYTES];

	if (found) {
		g_autoptr(Decoder) decoder = decoder_new(trace);
		struct flow flow = {};

		decoder_run(decoder, &out->unit, ENGINE_WALKER, &flow);
		found = find_position(&flow, id, out);
		flow_clear(&flow);
	}
	if (found)
		return NULL;
	id_format(id, text);
	return error_new("this bundle has nothing with the id %s", text);
}
