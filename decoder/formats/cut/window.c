/* A cut by time and CPU. */
#include "decoder/formats/cut/cut.h"

typedef void chunk_taker(Draft *draft, const struct chunk *chunk, struct bytes raw);

/* A damaged chunk is left out, and the hole in the numbering keeps saying so. */
static void copy_chunks(const struct cut *cut, Stream *stream, size_t first, size_t end, chunk_taker *take)
{
	g_autoptr(GByteArray) raw = g_byte_array_new();

	for (size_t i = first; i < end; i++) {
		const struct chunk *chunk = stream_chunk(stream, i);

		if (stream_read(stream, i, g_byte_array_set_size(raw, chunk->raw_bytes)->data))
			take(cut->draft, chunk, (struct bytes){ raw->data, raw->len });
	}
}

/* A hole's extent and cause come from the chunks around it, so an empty one stands in for each neighbour. */
static void add_neighbour(const struct cut *cut, const struct chunk *chunk, uint64_t tsc)
{
	struct chunk empty = { .kind = STREAM_PT,
			       .lane = chunk->lane,
			       .sequence = chunk->sequence,
			       .first_tsc = tsc,
			       .last_tsc = tsc,
			       .gap = chunk->gap };

	draft_add_pt_chunk(cut->draft, &empty, (struct bytes){});
}

static void copy_trace(const struct cut *cut, const struct unit *first, const struct unit *last)
{
	Stream *stream = bundle_stream(cut->trace->bundle, STREAM_PT, first->lane);
	size_t start = first->first_chunk, end = last->first_chunk + last->chunks;

	if (first->hole && start > 0)
		add_neighbour(cut, stream_chunk(stream, start - 1),
			      stream_chunk(stream, start - 1)->last_tsc);
	copy_chunks(cut, stream, start, end, draft_add_pt_chunk);
	if (end < stream_count(stream))
		add_neighbour(cut, stream_chunk(stream, end), stream_chunk(stream, end)->first_tsc);
}

/* Widens `decoded` to the units that it copies. */
static void copy_lane(const struct cut *cut, uint32_t lane, struct selection *decoded)
{
	const Manifest *manifest = draft_manifest(cut->draft);
	struct unit first = { .from_tsc = manifest->start_tsc }, last = { .to_tsc = manifest->end_tsc };
	size_t first_page, end_page;

	if (!selection_has_lane(cut->selection, lane))
		cutter_lose(draft_cutter(cut->draft, lane), GAP_CUT, 0);
	else if (unit_first(cut->trace, lane, manifest->start_tsc, &first) &&
		 unit_last(cut->trace, lane, manifest->end_tsc, &last))
		copy_trace(cut, &first, &last);
	decoded->from_tsc = MIN(decoded->from_tsc, first.from_tsc);
	decoded->to_tsc = MAX(decoded->to_tsc, last.to_tsc);
	cut_schedule_pages(cut->trace, lane, MIN(manifest->start_tsc, first.from_tsc),
			   MAX(manifest->end_tsc, last.to_tsc), &first_page, &end_page);
	copy_chunks(cut, schedule_stream(cut->trace->schedule, lane), first_page, end_page,
		    draft_add_schedule_chunk);
}

/* Ids count a unit's instructions from its start, so its code is needed outside the window too. */
static void note_code(const struct cut *cut, const struct selection *decoded)
{
	g_autoptr(Merge) merge = merge_new(cut->workers, decoded, FORWARDS);

	for (struct merged_span next; merge_next(merge, &next);) {
		const struct step *steps = next.batch->flow.steps;

		usage_add_edges(cut->usage, next.span);
		for (uint32_t i = next.span->first_step; i < next.span->end_step; i++)
			usage_add_placement(cut->usage, &cut->trace->graph->placements[steps[i].placement]);
	}
}

uint64_t cut_copy_window(const struct cut *cut)
{
	struct selection decoded = *cut->selection;

	for (size_t i = 0; i < cut->trace->lanes->len; i++)
		copy_lane(cut, g_array_index(cut->trace->lanes, uint32_t, i), &decoded);
	note_code(cut, &decoded);
	return decoded.to_tsc;
}
