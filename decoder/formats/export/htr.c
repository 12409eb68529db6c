/*
 * LLDB's Hierarchical Trace Representation. What a layer merges depends only on which of its blocks ever
 * follow which, so no layer is stored: the trace is streamed through the known layers to learn the next one,
 * and once more to write them all. Memory grows with the code that ran, not with how long it ran.
 */
#include <inttypes.h>

#include "decoder/formats/export/captions.h"
#include "decoder/formats/export/export.h"
#include "decoder/formats/json.h"
#include "decoder/threads/item.h"

/* Past this many events, Perfetto's UI and chrome://tracing run out of memory. */
#define VIEWER_EVENTS 5000000

/* All of a layer's blocks that start with the same instruction, or all gaps of one cause. */
struct block {
	uint64_t ip;
	const struct image *image; /* tells apart codes that shared the address */
	enum gap_cause gap;
	bool starts; /* it has several predecessors, so it starts a super-block */
	bool ends; /* it has several successors, or is the last */
	const struct block *before, *after; /* the first of each that was seen */
	struct block *above; /* the next layer's block that starts with this one */
	const struct caption *function; /* of an instruction that is called */
};

struct callee {
	const struct caption *name;
	uint64_t calls;
};

/* One occurrence of a block. */
struct run {
	struct block *block; /* NULL while the run is empty */
	uint64_t start, length; /* in instructions; a gap is as long as one */
	GArray *callees; /* struct callee, in the order of their first calls */
	GHashTable *callee_places; /* from a name to its index plus one */
};

struct layer {
	GPtrArray *blocks;
	struct block *last;
	struct run growing; /* the super-block that this layer's blocks are being merged into */
};

/* A thread's layers. All but the top one have been learnt. */
struct hierarchy {
	const struct thread *thread;
	GHashTable *instructions; /* layer 0's blocks */
	GArray *layers;
	bool complete; /* nothing in the top layer merges */
	uint64_t position;
	bool in_call; /* the last instruction was a call */
};

struct htr {
	const struct export_job *job;
	const Trace *trace;
	Captions *captions;
	GPtrArray *hierarchies; /* in the order of first sight */
	GHashTable *by_thread;
	bool writing;
	uint64_t events;
};

static struct layer *layer_at(const struct hierarchy *hierarchy, size_t level)
{
	return &g_array_index(hierarchy->layers, struct layer, level);
}

static void add_layer(struct hierarchy *hierarchy)
{
	struct layer layer = { .blocks = g_ptr_array_new_with_free_func(g_free),
			       .growing.callees = g_array_new(FALSE, FALSE, sizeof(struct callee)),
			       .growing.callee_places = g_hash_table_new(NULL, NULL) };

	g_array_append_val(hierarchy->layers, layer);
}

static void layer_clear(void *data)
{
	struct layer *layer = data;

	g_ptr_array_unref(layer->blocks);
	g_array_unref(layer->growing.callees);
	g_hash_table_unref(layer->growing.callee_places);
}

static struct block *add_block(struct layer *layer, const struct block *like)
{
	struct block *block = g_new(struct block, 1);

	/* A gap is merged with nothing, so it shows in every layer. */
	*block = (struct block){ like->ip, like->image, like->gap, .starts = like->gap, .ends = like->gap };
	g_ptr_array_add(layer->blocks, block);
	return block;
}

static guint block_hash(const void *block)
{
	return g_int64_hash(&((const struct block *)block)->ip);
}

static gboolean block_equal(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	return a->ip == b->ip && a->image == b->image && a->gap == b->gap;
}

static struct hierarchy *hierarchy_of(struct htr *htr, const struct thread *thread)
{
	struct hierarchy *hierarchy = g_hash_table_lookup(htr->by_thread, thread);

	if (hierarchy)
		return hierarchy;
	hierarchy = g_new(struct hierarchy, 1);
	*hierarchy = (struct hierarchy){ .thread = thread,
					 .instructions = g_hash_table_new(block_hash, block_equal),
					 .layers = g_array_new(FALSE, FALSE, sizeof(struct layer)) };
	g_array_set_clear_func(hierarchy->layers, layer_clear);
	add_layer(hierarchy);
	g_ptr_array_add(htr->hierarchies, hierarchy);
	g_hash_table_insert(htr->by_thread, (void *)thread, hierarchy);
	return hierarchy;
}

static void hierarchy_free(void *data)
{
	struct hierarchy *hierarchy = data;

	g_hash_table_unref(hierarchy->instructions);
	g_array_unref(hierarchy->layers);
	g_free(hierarchy);
}

static void count_calls(struct run *run, struct callee callee)
{
	size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(run->callee_places, callee.name));

	if (place) {
		g_array_index(run->callees, struct callee, place - 1).calls += callee.calls;
		return;
	}
	g_array_append_val(run->callees, callee);
	g_hash_table_insert(run->callee_places, (void *)callee.name, GSIZE_TO_POINTER(run->callees->len));
}

static const struct callee *callee_at(const struct run *run, size_t index)
{
	return run->callees && index < run->callees->len ? &g_array_index(run->callees, struct callee, index)
							 : NULL;
}

static void write_name(Output *out, const struct run *run)
{
	const struct callee *most = callee_at(run, 0), *callee;
	char name[CAPTION_MAX_BYTES + 32];

	for (size_t i = 1; (callee = callee_at(run, i)); i++)
		most = callee->calls > most->calls ? callee : most;
	if (run->block->gap)
		g_snprintf(name, sizeof(name), "error: %s", gap_cause_name(run->block->gap));
	else if (most)
		g_snprintf(name, sizeof(name), "0x%" PRIx64 ": %s", run->block->ip, most->name->text);
	if (run->block->gap || most)
		json_string(out, "name", name);
	else
		json_address(out, "name", run->block->ip);
}

static void write_metadata(Output *out, const struct run *run)
{
	const struct callee *callee;
	char text[CAPTION_MAX_BYTES + 32];

	json_open(out, "args", '{');
	json_open(out, "Metadata", '{');
	json_number(out, "Number of Instructions", run->block->gap ? 0 : (int64_t)run->length);
	json_open(out, "Functions", '[');
	for (size_t i = 0; (callee = callee_at(run, i)); i++) {
		g_snprintf(text, sizeof(text), "(%s: %" PRIu64 ")", callee->name->text, callee->calls);
		json_string(out, NULL, text);
	}
	output_text(out, "]}}");
}

static void write_run(struct htr *htr, const struct hierarchy *hierarchy, size_t level, const struct run *run)
{
	Output *out = htr->job->out;

	output_text(out, htr->events++ ? ",\n" : "\n");
	json_row_begin(out);
	write_name(out, run);
	output_text(out, ",\"ph\":\"X\",\"ts\":");
	output_number(out, run->start, 0);
	output_text(out, ",\"dur\":");
	output_number(out, run->length, 0);
	output_text(out, ",\"pid\":");
	output_number(out, level, 0);
	json_number(out, "tid", thread_identity(hierarchy->thread, UINT64_MAX)->tid);
	if (level)
		write_metadata(out, run);
	json_close(out, '}');
}

static void learn_order(struct block *before, struct block *after)
{
	before->after = before->after ?: after;
	after->before = after->before ?: before;
	before->ends |= before->after != after;
	after->starts |= after->before != before;
}

static void finish_run(struct htr *htr, struct hierarchy *hierarchy, size_t level);

static void take_run(struct htr *htr, struct hierarchy *hierarchy, size_t level, const struct run *run)
{
	struct layer *layer = layer_at(hierarchy, level);
	struct block *block = run->block, *last = layer->last;
	struct run *growing = &layer->growing;
	const struct callee *callee;

	layer->last = block;
	if (htr->writing)
		write_run(htr, hierarchy, level, run);
	if (level + 1 == hierarchy->layers->len) {
		if (last)
			learn_order(last, block);
		return;
	}
	if (last && (last->ends || block->starts))
		finish_run(htr, hierarchy, level);
	if (!growing->block) {
		growing->block = block->above = block->above ?: add_block(layer + 1, block);
		growing->start = run->start;
	}
	growing->length += run->length;
	for (size_t i = 0; (callee = callee_at(run, i)); i++)
		count_calls(growing, *callee);
}

static void finish_run(struct htr *htr, struct hierarchy *hierarchy, size_t level)
{
	struct run *growing = &layer_at(hierarchy, level)->growing;

	take_run(htr, hierarchy, level + 1, growing);
	growing->block = NULL;
	growing->length = 0;
	if (growing->callees->len) {
		g_array_set_size(growing->callees, 0);
		g_hash_table_remove_all(growing->callee_places);
	}
}

static struct block *block_of_item(struct htr *htr, struct hierarchy *hierarchy, const struct item *item)
{
	const struct block *last = layer_at(hierarchy, 0)->last;
	struct block key = {};

	if (item->kind == ITEM_INSN) {
		key.ip = item->ip;
		key.image = item_mapping(htr->trace, item)->named_image;
	} else {
		key.gap = item->span->cause;
	}
	if (last && last->after && block_equal(last->after, &key))
		return (struct block *)last->after;

	struct block *block = g_hash_table_lookup(hierarchy->instructions, &key);

	if (!block)
		g_hash_table_add(hierarchy->instructions, block = add_block(layer_at(hierarchy, 0), &key));
	return block;
}

static void count_call(struct hierarchy *hierarchy, const struct caption *callee)
{
	if (hierarchy->layers->len > 1)
		count_calls(&layer_at(hierarchy, 0)->growing, (struct callee){ callee, 1 });
}

static const struct caption *function_at(struct htr *htr, const struct mapping *mapping, uint64_t ip)
{
	return caption_of(htr->captions, function_name(symbols_function(htr->job->symbols, mapping, ip)));
}

/* After the last instruction of a span, the thread's next one may be an interrupt's and not the callee's. */
static void note_call(struct htr *htr, struct hierarchy *hierarchy, const struct item *item)
{
	const struct span *span = item->span;

	hierarchy->in_call = item->insn + 1 < span->end_insn;
	if (!hierarchy->in_call && span->next_ip) {
		struct mapping mapping = trace_mapping(htr->trace, span->thread, span->next_ip, item->tsc);

		count_call(hierarchy, function_at(htr, &mapping, span->next_ip));
	}
}

static bool is_call(const Trace *trace, const struct item *item)
{
	enum node_kind kind = item->kind == ITEM_INSN ? item_branch(trace, item) : NODE_PLAIN;

	return kind == NODE_CALL || kind == NODE_INDIRECT_CALL;
}

static void take_item(struct htr *htr, struct hierarchy *hierarchy, const struct item *item)
{
	struct block *block = block_of_item(htr, hierarchy, item);

	if (hierarchy->in_call && item->kind == ITEM_INSN) {
		block->function =
			block->function ?: function_at(htr, item_mapping(htr->trace, item), item->ip);
		count_call(hierarchy, block->function);
	}
	hierarchy->in_call = false;
	take_run(htr, hierarchy, 0,
		 &(struct run){ .block = block, .start = hierarchy->position++, .length = 1 });
	if (htr->writing && is_call(htr->trace, item))
		note_call(htr, hierarchy, item);
}

static bool has_merge(const struct layer *layer)
{
	for (size_t i = 0; i < layer->blocks->len; i++) {
		const struct block *block = layer->blocks->pdata[i];

		if (!block->ends && block->after && !block->after->starts)
			return true;
	}
	return false;
}

/* Returns true if the thread got a new layer, which the next read must learn. */
static bool finish_read(struct htr *htr, struct hierarchy *hierarchy)
{
	struct layer *top = layer_at(hierarchy, hierarchy->layers->len - 1);

	for (size_t level = 0; level + 1 < hierarchy->layers->len; level++)
		if (layer_at(hierarchy, level)->growing.block)
			finish_run(htr, hierarchy, level);
	if (top->last)
		top->last->ends = true;
	for (size_t level = 0; level < hierarchy->layers->len; level++)
		layer_at(hierarchy, level)->last = NULL;
	hierarchy->position = 0;
	hierarchy->complete = !has_merge(top);
	if (!hierarchy->complete)
		add_layer(hierarchy);
	return !hierarchy->complete;
}

/* Returns true while some thread has more to learn. */
static bool read_trace(struct htr *htr)
{
	const struct export_job *job = htr->job;
	g_autoptr(Cursor) cursor = cursor_new(job->workers, job->selection, CURSOR_INSNS_AND_GAPS);
	struct hierarchy *hierarchy = NULL;
	const struct item *item;
	bool grew = false;

	while (!output_failed(job->out) && (item = cursor_step(cursor, FORWARDS))) {
		if (!item->span->thread || (item->kind != ITEM_INSN &&
					    !selection_counts_gap(job->selection, item->flow, item->span)))
			continue;
		if (!hierarchy || hierarchy->thread != item->span->thread)
			hierarchy = hierarchy_of(htr, item->span->thread);
		if (htr->writing || !hierarchy->complete)
			take_item(htr, hierarchy, item);
	}
	for (size_t i = 0; i < htr->hierarchies->len; i++)
		grew |= finish_read(htr, htr->hierarchies->pdata[i]);
	return grew;
}

struct error *export_htr(const struct export_job *job)
{
	g_autoptr(Captions) captions = captions_new();
	g_autoptr(GPtrArray) hierarchies = g_ptr_array_new_with_free_func(hierarchy_free);
	g_autoptr(GHashTable) by_thread = g_hash_table_new(NULL, NULL);
	struct htr htr = { job, workers_trace(job->workers), captions, hierarchies, by_thread, false, 0 };

	while (read_trace(&htr))
		continue;
	htr.writing = true;
	output_text(job->out, "[");
	read_trace(&htr);
	output_text(job->out, "\n]\n");
	if (htr.events > VIEWER_EVENTS)
		export_note(job,
			    "%" PRIu64 " events are more than viewers open; --tid and --last select fewer",
			    htr.events);
	return NULL;
}
