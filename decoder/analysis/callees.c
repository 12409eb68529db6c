#include "decoder/analysis/callees.h"

struct Callees {
	const Trace *trace;
	GArray *nodes; /* struct callee */
	GHashTable *indices; /* by the caller's index and frame_index() */
};

static guint hash_pair(const void *pair)
{
	return (GPOINTER_TO_SIZE(pair) * 0x9e3779b97f4a7c15) >> 32;
}

Callees *callees_new(const Trace *trace)
{
	Callees *callees = g_new(Callees, 1);

	*callees = (Callees){ trace, g_array_new(FALSE, TRUE, sizeof(struct callee)),
			      g_hash_table_new(hash_pair, NULL) };
	g_array_set_size(callees->nodes, 1);
	return callees;
}

void callees_free(Callees *callees)
{
	if (!callees)
		return;
	g_array_unref(callees->nodes);
	g_hash_table_unref(callees->indices);
	g_free(callees);
}

static struct callee *node_at(const Callees *callees, uint32_t index)
{
	return &g_array_index(callees->nodes, struct callee, index);
}

const struct callee *callees_at(const Callees *callees, uint32_t index)
{
	return node_at(callees, index);
}

static uint32_t find_or_add(Callees *callees, uint32_t caller, const struct frame *frame)
{
	void *key = GSIZE_TO_POINTER((uint64_t)caller << 32 | frame_index(frame));
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(callees->indices, key));

	if (index || callees->nodes->len == CALLEES_MAX)
		return index;

	struct callee callee = { .function = frame->function,
				 .name = frame_name(frame),
				 .kind = frame->kind,
				 .kernel = frame->kernel,
				 .caller = caller,
				 .next_sibling = node_at(callees, caller)->first_callee };

	index = node_at(callees, caller)->first_callee = callees->nodes->len;
	g_array_append_val(callees->nodes, callee);
	g_hash_table_insert(callees->indices, key, GUINT_TO_POINTER(index));
	return index;
}

void descent_open(struct descent *descent, const struct frame *frame)
{
	uint32_t index = descent->beyond ? 0 : find_or_add(descent->callees, descent->index, frame);

	if (index)
		descent->index = index;
	else
		descent->beyond++;
}

void descent_close(struct descent *descent, const struct frame *frame)
{
	if (descent->beyond) {
		descent->beyond--;
		return;
	}

	const struct timebase *timebase = &descent->callees->trace->timebase;
	struct callee *callee = node_at(descent->callees, descent->index);
	struct cost *cost = &callee->costs[descent->side];
	uint64_t start_ns = timebase_ns(timebase, frame->start_tsc);

	cost->calls++;
	cost->wall_ns += timebase_ns(timebase, frame->end_tsc) - start_ns;
	cost->cpu_ns += timebase_ns(timebase, frame->start_tsc + frame->total_ticks) - start_ns;
	descent->index = callee->caller;
}
