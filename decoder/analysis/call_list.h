/* Each thread's calls in the order in which they began, with how they ended, in bounded memory. */
#pragma once

#include "decoder/threads/stack/stacks.h"

/* Calls come in batches of this many, and within a batch thread by thread. */
#define CALL_BATCH (1U << 18)

struct call_filter {
	uint64_t levels; /* to list below the root, or below a call of `functions` */
	uint64_t min_ticks;
	GHashTable *functions; /* only calls of these, and their callees; NULL for all */
	uint64_t look_back;
};

/* What is known of a call once it is over. */
struct call_outcome {
	uint64_t end_tsc;
	uint64_t insns, self_insns;
	uint64_t on_cpu_ticks;
	enum frame_end end : 8;
	bool inferred : 1;
	bool interpolated : 1; /* the trace gives no time between its start and its end */
};

struct listed_call {
	const struct function *function, *caller; /* NULL for a marker */
	struct id id;
	uint64_t call_ip;
	uint64_t start_tsc;
	struct call_outcome outcome;
	uint32_t depth;
	enum frame_kind kind : 8, caller_kind : 8; /* without a caller: FRAME_FUNCTION, and NULL above */
	bool kernel : 1, tail : 1, continued : 1;
};

/* Takes some of one thread's calls. Returns false to stop. */
typedef bool call_sink(void *context, const struct thread *thread, const struct listed_call *calls,
		       size_t count);

/* The workers must have the stack pass's digester. Returns false if a stack was cut for being too deep. */
bool calls_list(Workers *workers, const struct selection *selection, const struct call_filter *filter,
		call_sink *sink, void *context);
