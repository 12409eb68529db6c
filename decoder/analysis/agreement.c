#include "decoder/analysis/agreement.h"

#include <inttypes.h>

#include "decoder/analysis/coverage.h"
#include "decoder/flow/id.h"

/* The engines cut the same instructions into different steps, so they are compared one by one. */
struct insn_reader {
	Graph *graph;
	const struct step *step, *end;
	struct path path;
	size_t node, insn;
	uint64_t ip;
};

struct insn_facts {
	uint64_t ip; /* 0 after the last */
	enum node_kind kind;
};

static struct insn_reader insn_reader_over(Graph *graph, const struct flow *flow, const struct span *span)
{
	return (struct insn_reader){ .graph = graph,
				     .step = flow->steps + span->first_step,
				     .end = flow->steps + span->end_step };
}

/* NULL at the end. */
static const struct node *insn_reader_node(struct insn_reader *r)
{
	if (r->node == r->path.count) {
		if (r->step == r->end)
			return NULL;
		path_follow(r->graph, r->step++->key, &r->path);
		r->node = 0;
	}
	return &r->graph->nodes[r->path.nodes[r->node]];
}

/* Passes the nodes that both have whole, which is most of them. Returns how many instructions they hold. */
static uint64_t skip_shared_nodes(struct insn_reader *a, struct insn_reader *b)
{
	uint64_t insns = 0;

	for (const struct node *node;
	     !a->insn && !b->insn && (node = insn_reader_node(a)) && node == insn_reader_node(b) &&
	     a->step[-1].placement == b->step[-1].placement;
	     a->node++, b->node++)
		insns += node->insns;
	return insns;
}

static struct insn_facts insn_reader_next(struct insn_reader *r)
{
	const struct node *node = insn_reader_node(r);

	if (!node)
		return (struct insn_facts){};
	if (r->insn == 0)
		r->ip = graph_ip(r->graph,
				 (struct position){ r->path.nodes[r->node], r->step[-1].placement });

	struct insn_facts facts = { r->ip, NODE_PLAIN };

	r->ip += node->lengths[r->insn++];
	if (r->insn >= node->insns) {
		facts.kind =
			MIN(node->kind, NODE_FAR_CALL); /* the kinds of far transfer are a matter of naming */
		r->insn = 0;
		r->node++;
	}
	return facts;
}

static char *insns_difference(Graph *graph, const struct flow *walker, const struct flow *libipt,
			      size_t index)
{
	struct insn_reader ours = insn_reader_over(graph, walker, &walker->spans[index]);
	struct insn_reader theirs = insn_reader_over(graph, libipt, &libipt->spans[index]);

	for (uint64_t count = 0;; count++) {
		count += skip_shared_nodes(&ours, &theirs);

		struct insn_facts a = insn_reader_next(&ours), b = insn_reader_next(&theirs);

		if (a.ip != b.ip || a.kind != b.kind)
			return g_strdup_printf("%" PRIu64 " instructions on, the walker has 0x%" PRIx64
					       " (kind %d) and libipt 0x%" PRIx64 " (kind %d)",
					       count, a.ip, a.kind, b.ip, b.kind);
		if (a.kind == NODE_UNDECODED)
			return NULL;
	}
}

static char *span_describe(const struct flow *flow, size_t index)
{
	if (index == flow->span_count)
		return g_strdup("no more");

	const struct span *span = &flow->spans[index];

	return g_strdup_printf("%s (cause %s, address 0x%" PRIx64 ", tid %d, %" PRIu64 " instructions)",
			       span_event_name(span->event), gap_cause_name(span->cause), span->ip,
			       span->thread ? thread_identity(span->thread, span->start_tsc)->tid
					    : TID_UNKNOWN,
			       span->end_insn - span->first_insn);
}

static bool spans_alike(const struct span *a, const struct span *b)
{
	return a->state == b->state && a->event == b->event && a->cause == b->cause &&
	       a->thread == b->thread && a->ip == b->ip && a->payload == b->payload;
}

static char *span_difference(Graph *graph, const struct flow *walker, const struct flow *libipt, size_t index)
{
	const struct span *ours = &walker->spans[index], *theirs = &libipt->spans[index];

	if (index < walker->span_count && index < libipt->span_count && spans_alike(ours, theirs)) {
		char *difference = insns_difference(graph, walker, libipt, index);

		if (difference ||
		    (ours->calls == theirs->calls &&
		     ours->end_insn - ours->first_insn == theirs->end_insn - theirs->first_insn))
			return difference;
	}

	g_autofree char *a = span_describe(walker, index), *b = span_describe(libipt, index);

	return g_strdup_printf("the walker has %s and libipt %s", a, b);
}

char *flows_difference(const Trace *trace, const struct flow *walker, const struct flow *libipt)
{
	for (size_t i = 0; i < MAX(walker->span_count, libipt->span_count); i++) {
		g_autofree char *difference = span_difference(trace->graph, walker, libipt, i);
		char text[ID_TEXT_BYTES];

		if (difference) {
			struct id id = id_of_event(trace, walker, &walker->spans[i]);

			id_format(&id, text);
			return g_strdup_printf("at %s, %s", text, difference);
		}
	}
	return NULL;
}

struct checker {
	Decoder *decoder;
	struct flow flow;
};

static void *checker_new(void *trace)
{
	struct checker *checker = g_new0(struct checker, 1);

	checker->decoder = decoder_new(trace);
	return checker;
}

static void checker_free(void *state)
{
	struct checker *checker = state;

	decoder_free(checker->decoder);
	flow_clear(&checker->flow);
	g_free(checker);
}

static void *check_flow(void *trace, void *state, const struct flow *flow, void *spare)
{
	struct checker *checker = state;

	g_free(spare);
	decoder_run(checker->decoder, &flow->unit, ENGINE_LIBIPT, &checker->flow);
	return flows_difference(trace, flow, &checker->flow);
}

struct digester agreement_digester(const Trace *trace)
{
	return (struct digester){ checker_new, checker_free, check_flow, g_free, (void *)trace };
}

struct agreement agreement_check(Workers *workers, const struct selection *selection)
{
	struct agreement agreement = { .differences = g_ptr_array_new_with_free_func(g_free) };
	g_autoptr(Merge) merge = merge_new_by_unit(workers, selection);

	for (struct merged_span next; merge_next(merge, &next);) {
		agreement.instructions += next.span->end_insn - next.span->first_insn;
		if (!next.opens_batch)
			continue;
		flow_statistics_add(&agreement.statistics, &next.batch->flow.statistics);
		if (next.batch->digest && agreement.differing_units++ < AGREEMENT_MAX_EXAMPLES)
			g_ptr_array_add(agreement.differences, g_strdup(next.batch->digest));
	}
	return agreement;
}

void agreement_clear(struct agreement *agreement)
{
	g_ptr_array_unref(agreement->differences);
}
