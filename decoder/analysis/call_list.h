/* Each thread's calls in the order in which they began, with how they ended, in bounded memory. */
#pragma once

#include "decoder/threads/stack/stacks.h"

/* Calls come in batches of at most this many, and within a batch thread by thread. */
#define CALL_BATCH (1U << 21)

struct call_filter {
	uint64_t levels; /* to list below the root, or below a call of `functions` */
	uint64_t min_ticks;
	GHashTable *functions; /* only calls of these, and their callees; NULL for all */
	uint64_t look_back;
};

/* What is known of a call once it is over. */
struct call_outcome {
	uint64_t ticks, on_cpu_ticks;
	uint64_t insns, self_insns;
	uint8_t end; /* enum frame_end */
	bool inferred;
	bool interpolated; /* the trace gives no time between its start and its end */
};

struct listed_call {
	const struct function *function, *caller; /* NULL for a marker */
	struct id id;
	uint64_t start_tsc;
	struct call_outcome outcome;
	int32_t depth;
	uint8_t kind, caller_kind; /* enum frame_kind. Without a caller: FRAME_FUNCTION, and NULL above */
	bool kernel, tail, continued;
};

/* Some of one thread's calls. */
struct call_group {
	const struct thread *thread;
	uint64_t last_tsc; /* when its last call in this batch began */
	const struct listed_call *calls;
	size_t count;
};

/* Returns false to stop. */
typedef bool call_sink(void *context, const struct call_group *group);

/* The workers must have the stack pass's digester. Returns false if a stack was cut for being too deep. */
bool calls_list(Workers *workers, const struct selection *selection, const struct call_filter *filter,
		call_sink *sink, void *context);
