/* An open bundle with its sideband read: all that decoding needs. Any thread may use it. */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/flow/graph.h"
#include "decoder/schedule/schedule.h"
#include "decoder/schedule/timebase.h"

/* The state stream is held whole. A machine with 100,000 threads has a few tens of megabytes. */
#define TRACE_MAX_STATE_BYTES (512U << 20)

struct trace {
	Bundle *bundle;
	const Manifest *manifest;
	GArray *lanes; /* uint32_t, ascending: those with PT or a schedule */
	GArray *state; /* struct record: the whole state stream in time order, signals and triggers included
			*/
	struct timebase timebase;
	Images *images;
	Tasks *tasks;
	Schedule *schedule;
	Graph *graph;
	Symbols *symbols; /* NULL until whoever opened it lends some, which stacks need */
	GPtrArray *state_bytes; /* what the records borrow from */
};
typedef struct trace Trace;

[[nodiscard]] struct error *trace_open(const char *path, Trace **out);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* The code at an address, as a thread saw it at that time. `thread` may be NULL. */
struct mapping trace_mapping(const Trace *trace, const struct thread *thread, uint64_t ip, uint64_t tsc);
