#include "decoder/flow/unit.h"

#include "bundle/search.h"

/* A lane's PT and schedule. Holes are cut where pages of the schedule end, to bound their size. */
struct lane {
	uint32_t number;
	Stream *pt, *schedule;
	const Manifest *manifest;
};

static struct lane lane_of(const Trace *trace, uint32_t number)
{
	return (struct lane){ number, bundle_stream(trace->bundle, STREAM_PT, number),
			      schedule_stream(trace->schedule, number), trace->manifest };
}

static bool continues(const struct lane *lane, size_t index)
{
	return index > 0 && index < stream_count(lane->pt) &&
	       (stream_chunk(lane->pt, index)->flags & CHUNK_CONTINUES);
}

static struct unit pt_unit(const struct lane *lane, size_t index)
{
	size_t end = index + 1;

	while (continues(lane, index))
		index--;
	while (continues(lane, end))
		end++;

	const struct chunk *first = stream_chunk(lane->pt, index);

	return (struct unit){ .lane = lane->number,
			      .first_chunk = index,
			      .chunks = end - index,
			      .sequence = first->sequence,
			      .from_tsc = first->first_tsc,
			      .to_tsc = MAX(first->first_tsc, stream_chunk(lane->pt, end - 1)->last_tsc) };
}

static enum gap_cause hole_cause(const struct lane *lane, size_t index)
{
	if (index == stream_count(lane->pt))
		return GAP_NOT_TRACED;

	const struct chunk *next = stream_chunk(lane->pt, index);

	if (next->gap)
		return next->gap;
	if (index == 0)
		return next->sequence ? GAP_OVERWRITTEN : GAP_NOT_TRACED;
	return stream_chunk(lane->pt, index - 1)->sequence + 1 == next->sequence && !chunk_is_stand_in(next)
		       ? GAP_NOT_TRACED
		       : GAP_DAMAGED;
}

/* All the time before chunk `index`. A loss is a hole even in a trace without time. */
static bool whole_hole(const struct lane *lane, size_t index, struct unit *out)
{
	const struct chunk *next = index < stream_count(lane->pt) ? stream_chunk(lane->pt, index) : NULL;

	*out = (struct unit){
		.lane = lane->number,
		.hole = hole_cause(lane, index),
		.first_chunk = index,
		.from_tsc = index ? stream_chunk(lane->pt, index - 1)->last_tsc : lane->manifest->start_tsc,
		.to_tsc = next ? next->first_tsc : lane->manifest->end_tsc,
	};
	out->sequence = next ? next->sequence : UINT64_MAX;
	if (continues(lane, index) || (lane->manifest->per_thread && !(next && next->gap)))
		return false;
	return out->from_tsc < out->to_tsc || (out->from_tsc == out->to_tsc && next && next->gap);
}

/* The piece of a hole that holds `tsc`. Pieces hold their start and not their end. */
static struct unit hole_piece(const struct lane *lane, struct unit hole, uint64_t tsc)
{
	if (hole.from_tsc == hole.to_tsc)
		return hole;
	tsc = CLAMP(tsc, hole.from_tsc, hole.to_tsc - 1);

	size_t page = stream_find(lane->schedule, tsc + 1);

	if (page > 0)
		hole.from_tsc = CLAMP(stream_chunk(lane->schedule, page - 1)->last_tsc, hole.from_tsc, tsc);
	if (page < stream_count(lane->schedule))
		hole.to_tsc = CLAMP(stream_chunk(lane->schedule, page)->last_tsc, tsc + 1, hole.to_tsc);
	return hole;
}

static bool unit_from(const struct lane *lane, size_t index, uint64_t tsc, struct unit *out)
{
	struct unit hole;

	if (whole_hole(lane, index, &hole) && tsc <= hole.to_tsc)
		*out = hole_piece(lane, hole, tsc ? tsc - 1 : 0);
	else if (index < stream_count(lane->pt))
		*out = pt_unit(lane, index);
	else
		return false;
	return true;
}

static bool unit_before(const struct lane *lane, size_t index, uint64_t tsc, struct unit *out)
{
	struct unit hole;

	if (continues(lane, index))
		*out = pt_unit(lane, index);
	else if (whole_hole(lane, index, &hole) && tsc >= hole.from_tsc)
		*out = hole_piece(lane, hole, tsc);
	else if (index > 0)
		*out = pt_unit(lane, index - 1);
	else
		return false;
	return true;
}

bool unit_first(const Trace *trace, uint32_t lane_number, uint64_t tsc, struct unit *out)
{
	struct lane lane = lane_of(trace, lane_number);

	return unit_from(&lane, stream_find(lane.pt, tsc), tsc, out);
}

bool unit_last(const Trace *trace, uint32_t lane_number, uint64_t tsc, struct unit *out)
{
	struct lane lane = lane_of(trace, lane_number);
	size_t index = stream_find(lane.pt, tsc);

	while (index < stream_count(lane.pt) && stream_chunk(lane.pt, index)->first_tsc <= tsc)
		index++;
	return unit_before(&lane, index, tsc, out);
}

bool unit_named(const Trace *trace, uint32_t lane_number, uint64_t sequence, struct unit *out)
{
	struct lane lane = lane_of(trace, lane_number);
	size_t index = FIRST_WHERE(i, stream_count(lane.pt), stream_chunk(lane.pt, i)->sequence >= sequence);

	if (index == stream_count(lane.pt))
		return false;
	*out = pt_unit(&lane, index);
	return out->sequence == sequence;
}

bool unit_next(const Trace *trace, struct unit *unit)
{
	struct lane lane = lane_of(trace, unit->lane);
	struct unit hole;

	if (!unit->hole)
		return unit_from(&lane, unit->first_chunk + unit->chunks, 0, unit);
	if (whole_hole(&lane, unit->first_chunk, &hole) && unit->to_tsc < hole.to_tsc)
		*unit = hole_piece(&lane, hole, unit->to_tsc);
	else if (unit->first_chunk < stream_count(lane.pt))
		*unit = pt_unit(&lane, unit->first_chunk);
	else
		return false;
	return true;
}

bool unit_previous(const Trace *trace, struct unit *unit)
{
	struct lane lane = lane_of(trace, unit->lane);
	struct unit hole;

	if (!unit->hole)
		return unit_before(&lane, unit->first_chunk, UINT64_MAX, unit);
	if (whole_hole(&lane, unit->first_chunk, &hole) && unit->from_tsc > hole.from_tsc)
		*unit = hole_piece(&lane, hole, unit->from_tsc - 1);
	else if (unit->first_chunk > 0)
		*unit = pt_unit(&lane, unit->first_chunk - 1);
	else
		return false;
	return true;
}

bool unit_equal(const struct unit *a, const struct unit *b)
{
	return a->lane == b->lane && a->first_chunk == b->first_chunk && a->chunks == b->chunks &&
	       a->from_tsc == b->from_tsc;
}
