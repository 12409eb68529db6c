#include "decoder/threads/stack/reach.h"

#include "decoder/threads/heap.h"

/* A lane's next chunk on the way. */
struct lane_edge {
	Stream *stream;
	size_t index;
};

static uint64_t far_tsc(const struct lane_edge *edge, enum direction direction)
{
	const struct chunk *chunk = stream_chunk(edge->stream, edge->index);

	return direction == FORWARDS ? chunk->last_tsc : ~chunk->first_tsc;
}

/* The time by which LOOK_BACK_BYTES of chunks have been passed, or `limit_tsc` if there are fewer. */
static uint64_t reach_by_bytes(const Trace *trace, uint64_t tsc, uint64_t limit_tsc, enum direction direction)
{
	g_autofree struct lane_edge *edges = g_new(struct lane_edge, trace->lanes->len);
	g_autoptr(GArray) heap = heap_new();
	uint64_t bytes = 0;

	for (size_t i = 0; i < trace->lanes->len; i++) {
		Stream *stream =
			bundle_stream(trace->bundle, STREAM_PT, g_array_index(trace->lanes, uint32_t, i));

		edges[i] = (struct lane_edge){ stream, stream_find(stream, tsc) - (direction == BACKWARDS) };
		if (edges[i].index < stream_count(stream))
			heap_push(heap, (struct heap_entry){ far_tsc(&edges[i], direction), i, &edges[i] });
	}
	for (struct heap_entry *top; (top = heap_top(heap));) {
		struct lane_edge *edge = top->item;

		bytes += stream_chunk(edge->stream, edge->index)->raw_bytes;
		if (bytes > LOOK_BACK_BYTES)
			return direction == FORWARDS ? top->time : ~top->time;
		edge->index += direction;
		if (edge->index < stream_count(edge->stream)) {
			top->time = far_tsc(edge, direction);
			heap_settle(heap);
		} else {
			heap_pop(heap);
		}
	}
	return limit_tsc;
}

uint64_t reach_tsc(const Trace *trace, uint64_t tsc, uint64_t look_back, enum direction direction)
{
	bool forwards = direction == FORWARDS;
	uint64_t limit_tsc =
		forwards ? MAX(tsc, trace->manifest->end_tsc) : MIN(tsc, trace->manifest->start_tsc);

	if (look_back == LOOK_BACK_DEFAULT && tsc != limit_tsc)
		return CLAMP(reach_by_bytes(trace, tsc, limit_tsc, direction), MIN(tsc, limit_tsc),
			     MAX(tsc, limit_tsc));
	return forwards ? tsc + MIN(look_back, limit_tsc - tsc) : tsc - MIN(look_back, tsc - limit_tsc);
}
