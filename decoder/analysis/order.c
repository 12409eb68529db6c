#include "decoder/analysis/order.h"

#include "bundle/search.h"
#include "decoder/code/names/file_line.h"

#define CACHE_BITS 16
#define NO_INSN UINT16_MAX

/* What a step holds. A key is never 0. */
struct step_summary {
	struct step step;
	uint16_t insns;
	uint16_t match; /* the instruction at the landmark that is met first in the scan's direction */
};

struct scan {
	const Trace *trace;
	Symbols *symbols;
	const struct landmark *landmark;
	enum direction direction;
	GHashTable *functions;
	GArray *source; /* scratch */
	struct step_summary *cache;
};

static const struct function *wanted_function(const struct scan *scan, const struct mapping *mapping,
					      uint64_t ip)
{
	const struct function *function = symbols_function(scan->symbols, mapping, ip);
	bool is_part = scan->landmark->file && g_hash_table_contains(scan->functions, function->parent);

	return is_part || g_hash_table_contains(scan->functions, function) ? function : NULL;
}

static bool is_landmark(const struct scan *scan, const struct mapping *mapping, uint64_t ip)
{
	const struct landmark *landmark = scan->landmark;
	const struct function *function = wanted_function(scan, mapping, ip);

	if (!function || !landmark->file)
		return function && function_ip(function, mapping) == ip;
	symbols_source(scan->symbols, mapping, ip, scan->source);
	for (size_t i = 0; i < scan->source->len; i++) {
		const struct source_frame *frame = &g_array_index(scan->source, struct source_frame, i);

		if (frame->line == landmark->line && path_ends_with(frame->file, landmark->file))
			return true;
	}
	return false;
}

static struct step_summary summarise(const struct scan *scan, struct step step)
{
	Graph *graph = scan->trace->graph;
	const struct mapping *mapping = &graph->placements[step.placement].mapping;
	struct step_summary summary = { step, 0, NO_INSN };
	struct path path;

	path_follow(graph, step.key, &path);
	for (size_t i = 0; i < path.count; i++) {
		const struct node *node = &graph->nodes[path.nodes[i]];
		uint64_t ip = mapping->bias + node->offset;
		unsigned int candidates = wanted_function(scan, mapping, ip) ? node->insns : 0;

		for (unsigned int j = 0; j < candidates; ip += node->lengths[j++])
			if ((summary.match == NO_INSN || scan->direction == BACKWARDS) &&
			    is_landmark(scan, mapping, ip))
				summary.match = summary.insns + j;
		summary.insns += node->insns;
	}
	return summary;
}

static struct step_summary summary_of(const struct scan *scan, struct step step)
{
	struct step_summary *slot =
		&scan->cache[(step.key + step.placement) * 0x9e3779b1U >> (32 - CACHE_BITS)];

	if (slot->step.key != step.key || slot->step.placement != step.placement)
		*slot = summarise(scan, step);
	return *slot;
}

static bool find_insn(const struct scan *scan, const struct selection *selection, struct merged_span next,
		      struct id *out)
{
	const struct flow *flow = &next.batch->flow;
	const struct span *span = next.span;
	bool forwards = scan->direction == FORWARDS;
	uint64_t edge = forwards ? span->first_insn : span->end_insn, first_insn, end_insn;

	selection_clip(selection, flow, span, &first_insn, &end_insn);
	for (uint32_t i = 0; i < span->end_step - span->first_step; i++) {
		struct step_summary summary = summary_of(
			scan, flow->steps[forwards ? span->first_step + i : span->end_step - 1 - i]);
		uint64_t insn = (forwards ? edge : edge - summary.insns) + summary.match;

		if (summary.match != NO_INSN && insn >= first_insn && insn < end_insn) {
			*out = id_of_insn(flow, insn);
			return true;
		}
		edge = forwards ? edge + summary.insns : edge - summary.insns;
	}
	return false;
}

static bool find_fault(const struct scan *scan, const struct selection *selection, struct merged_span next,
		       struct id *out)
{
	const struct span *span = next.span;

	if (span->event != EVENT_INTERRUPT || !span->ip || span->start_tsc < selection->from_tsc)
		return false;

	struct mapping mapping = trace_mapping(scan->trace, span->thread, span->ip, span->start_tsc);

	*out = id_of_event(scan->trace, &next.batch->flow, span);
	return is_landmark(scan, &mapping, span->ip);
}

static bool scan_for(const struct scan *scan, Workers *workers, const struct selection *selection,
		     struct id *out)
{
	g_autoptr(Merge) merge = merge_new(workers, selection, scan->direction);

	for (struct merged_span next; merge_next(merge, &next);) {
		if (!next.span->thread ||
		    !selection_has_thread_at(selection, next.span->thread, next.span->start_tsc))
			continue;
		if (scan->direction == FORWARDS
			    ? find_fault(scan, selection, next, out) || find_insn(scan, selection, next, out)
			    : find_insn(scan, selection, next, out) || find_fault(scan, selection, next, out))
			return true;
	}
	return false;
}

static bool moment_at(const Trace *trace, const struct id *id, struct moment *out)
{
	struct error *err = id_resolve(trace, id, &out->at);

	out->id = *id;
	error_free(err);
	return !err;
}

bool landmark_find(Workers *workers, Symbols *symbols, const struct selection *selection,
		   const struct landmark *landmark, enum direction direction, struct moment *out)
{
	g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) source = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	g_autofree struct step_summary *cache = g_new0(struct step_summary, 1 << CACHE_BITS);
	struct scan scan = { workers_trace(workers), symbols, landmark, direction, functions, source, cache };
	struct selection rest = *selection;
	bool found = false;

	for (size_t i = 0; i < landmark->functions->len; i++)
		g_hash_table_add(functions, landmark->functions->pdata[i]);
	/* Spans of different lanes overlap, so the first find may not be the nearest: look again in between.
	 */
	for (struct id id; scan_for(&scan, workers, &rest, &id) && moment_at(scan.trace, &id, out);) {
		found = true;
		if (out->at.tsc == (direction == FORWARDS ? rest.from_tsc : rest.to_tsc))
			break;
		if (direction == FORWARDS)
			rest.to_tsc = out->at.tsc - 1;
		else
			rest.from_tsc = out->at.tsc + 1;
	}
	return found;
}

bool order_is_exact(const struct moment *a, const struct moment *b)
{
	return a->id.lane == b->id.lane || (a->at.thread && a->at.thread == b->at.thread);
}

/* A span's event comes before its instructions. */
static int compare_places(const struct moment *a, const struct moment *b)
{
	if (a->id.lane != b->id.lane)
		return COMPARE(a->at.tsc, b->at.tsc);
	return COMPARE(a->at.unit.first_chunk, b->at.unit.first_chunk) ?:
		COMPARE(a->at.unit.chunks, b->at.unit.chunks) ?:
		COMPARE(a->at.unit.from_tsc, b->at.unit.from_tsc) ?:
		COMPARE(a->at.span, b->at.span) ?:
		COMPARE(b->id.is_event, a->id.is_event) ?: COMPARE(a->id.ordinal, b->id.ordinal);
}

enum order order_of(const struct moment *a, const struct moment *b)
{
	int sign = order_is_exact(a, b) ? compare_places(a, b)
					: (b->at.bounds.latest_tsc < a->at.bounds.earliest_tsc) -
						  (a->at.bounds.latest_tsc < b->at.bounds.earliest_tsc);

	if (sign)
		return sign < 0 ? ORDER_BEFORE : ORDER_AFTER;
	return id_equal(&a->id, &b->id) ? ORDER_SAME : ORDER_UNORDERED;
}
