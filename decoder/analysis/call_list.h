/* Each thread's calls in the order in which they began, with how they ended, in bounded memory. */
#pragma once

#include "decoder/analysis/call_store.h"
#include "decoder/threads/stack/stacks.h"

struct call_filter {
	uint64_t levels; /* to list below the root, or below a call of `functions` */
	uint64_t min_ticks;
	GHashTable *functions; /* only calls of these, and their callees; NULL for all */
	uint64_t look_back;
};

/* Some of one thread's calls. */
struct call_group {
	const struct thread *thread;
	uint64_t last_tsc; /* when its last call in this batch began */
	const struct call_store *store;
	const struct stored_call *calls; /* for call_store_read() */
	size_t count;
};

/* Returns false to stop. */
typedef bool call_sink(void *context, const struct call_group *group);

/* The workers must have the stack pass's digester. Returns false if a stack was cut for being too deep. */
bool calls_list(Workers *workers, const struct selection *selection, const struct call_filter *filter,
		call_sink *sink, void *context);
