#include "decoder/cli/insn_printer.h"

#define HEAD_SLOTS 256
#define HEAD_MAX_BYTES 128
#define NODE_SLOTS (1U << 18)
#define NODE_TEXT_BUDGET_BYTES (64U << 20)
/* Text is copied in blocks of a fixed size, which may run over its end. */
#define BLOCK_BYTES 32

/* A number in a head. The text serves for as long as only its last four digits change. */
struct dial {
	uint64_t least, count; /* the values that it can show */
	uint64_t base;
	size_t end;
};

/* The start of a lane's last row. */
struct head {
	const struct identity *identity;
	uint64_t sequence;
	uint32_t lane;
	uint32_t size;
	struct dial ordinal, time;
	char text[HEAD_MAX_BYTES + BLOCK_BYTES];
};

/* The rest of the row for each instruction of a node. */
struct node_text {
	struct position position;
	bool too_long; /* for the scratch output, so it is written afresh each time */
	uint16_t starts[NODE_MAX_INSNS + 1];
	char text[];
};

struct InsnPrinter {
	struct row_writer direct, scratch;
	const Trace *trace;
	char four_digits[10000][4];
	struct head heads[HEAD_SLOTS];
	struct node_text **nodes;
	GPtrArray *texts; /* owns those, and the ones that they pushed out of their slots */
	size_t text_bytes;
};

InsnPrinter *insn_printer_new(const struct invocation *invocation, const struct columns *columns)
{
	InsnPrinter *printer = g_new0(InsnPrinter, 1);

	printer->direct =
		(struct row_writer){ .invocation = invocation, .columns = *columns, .out = invocation->out };
	printer->scratch = printer->direct;
	printer->scratch.out = output_new(-1);
	printer->trace = invocation->trace;
	printer->nodes = g_new0(struct node_text *, NODE_SLOTS);
	printer->texts = g_ptr_array_new_with_free_func(g_free);
	for (unsigned int number = 0; number < 10000; number++)
		for (unsigned int place = 4, rest = number; place--; rest /= 10)
			printer->four_digits[number][place] = (char)('0' + rest % 10);
	if (!invocation->json)
		row_write_titles(&printer->direct);
	return printer;
}

void insn_printer_free(InsnPrinter *printer)
{
	if (!printer)
		return;
	g_ptr_array_unref(printer->texts);
	g_free(printer->nodes);
	output_free(printer->scratch.out);
	g_free(printer);
}

static Output *empty_scratch(InsnPrinter *printer)
{
	Output *scratch = printer->scratch.out;

	g_clear_pointer(&scratch->error, error_free);
	scratch->used = 0;
	return scratch;
}

/* A number of fewer than four digits can show only itself. */
static struct dial dial_of(int64_t value, size_t end)
{
	if (value < 1000 || end == 0)
		return (struct dial){ .least = value, .count = 1 };

	uint64_t base = value - value % 10000, least = MAX(base, 1000);

	return (struct dial){ least, base + 10000 - least, base, end };
}

static inline bool dial_shows(const struct dial *dial, uint64_t value)
{
	return value - dial->least < dial->count;
}

static inline void dial_set(const InsnPrinter *printer, const struct dial *dial, uint64_t value, char *row)
{
	if (dial->end)
		memcpy(row + dial->end - 4, printer->four_digits[value - dial->base], 4);
}

G_GNUC_NO_INLINE static void render_head(InsnPrinter *printer, const struct item *item, int64_t ns,
					 struct head *head)
{
	Output *scratch = empty_scratch(printer);

	row_write_head(&printer->scratch, item);
	g_assert(scratch->used <= HEAD_MAX_BYTES);
	head->identity = item->identity;
	head->sequence = item->flow->unit.sequence;
	head->lane = item->flow->unit.lane;
	head->size = scratch->used;
	head->ordinal = dial_of(item->insn, printer->scratch.ordinal_end);
	head->time = dial_of(ns, printer->scratch.time_end);
	memcpy(head->text, scratch->buffer, scratch->used);
}

static inline char *append(Output *out, const char *text, size_t size)
{
	char *start = output_reserve(out, size + BLOCK_BYTES);

	for (size_t at = 0; at < size; at += BLOCK_BYTES) {
		memcpy(start + at, text + at, BLOCK_BYTES);
		__asm__(""); /* or the compiler turns the loop back into a call of memcpy() */
	}
	out->used += size;
	return start;
}

static inline void print_head(InsnPrinter *printer, const struct item *item)
{
	const struct unit *unit = &item->flow->unit;
	struct head *head = &printer->heads[unit->lane % HEAD_SLOTS];
	int64_t ns = timebase_ns(&printer->trace->timebase, item->tsc);

	if (G_UNLIKELY(!dial_shows(&head->ordinal, item->insn) || !dial_shows(&head->time, ns) ||
		       head->identity != item->identity || head->sequence != unit->sequence ||
		       head->lane != unit->lane))
		render_head(printer, item, ns, head);

	char *row = append(printer->direct.out, head->text, head->size);

	dial_set(printer, &head->ordinal, item->insn, row);
	dial_set(printer, &head->time, ns, row);
}

static struct node_text *keep(InsnPrinter *printer, const struct node_text *header, const Output *scratch)
{
	size_t text_size = header->too_long ? 0 : scratch->used,
	       size = sizeof(*header) + text_size + BLOCK_BYTES;
	struct node_text *text = g_malloc0(size);

	if (printer->text_bytes > NODE_TEXT_BUDGET_BYTES) {
		g_ptr_array_set_size(printer->texts, 0);
		memset(printer->nodes, 0, NODE_SLOTS * sizeof(*printer->nodes));
		printer->text_bytes = 0;
	}
	*text = *header;
	memcpy(text->text, scratch->buffer, text_size);
	g_ptr_array_add(printer->texts, text);
	printer->text_bytes += size;
	return text;
}

G_GNUC_NO_INLINE static struct node_text *render_node(InsnPrinter *printer, struct item item)
{
	const struct node *node = &printer->trace->graph->nodes[item.position.node];
	struct node_text header = { .position = item.position };
	Output *scratch = empty_scratch(printer);

	item.ip = graph_ip(printer->trace->graph, item.position);
	for (item.index_in_node = 0; item.index_in_node < node->insns && !header.too_long;
	     item.index_in_node++) {
		row_write_insn(&printer->scratch, &item);
		header.starts[item.index_in_node + 1] = scratch->used;
		header.too_long = output_failed(scratch) || scratch->used > OUTPUT_BUFFER_BYTES / 2;
		item.ip += node->lengths[item.index_in_node];
	}
	return keep(printer, &header, scratch);
}

static inline void print_insn(InsnPrinter *printer, const struct item *item)
{
	size_t slot = (item->position.node + item->position.placement * 40503) % NODE_SLOTS;
	const struct node_text *text = printer->nodes[slot];

	if (G_UNLIKELY(!text || text->position.node != item->position.node ||
		       text->position.placement != item->position.placement))
		text = printer->nodes[slot] = render_node(printer, *item);

	const uint16_t *start = &text->starts[item->index_in_node];

	if (G_UNLIKELY(text->too_long))
		row_write_insn(&printer->direct, item);
	else
		append(printer->direct.out, text->text + start[0], start[1] - start[0]);
}

void insn_printer_print(InsnPrinter *printer, const struct item *item)
{
	struct row_writer *direct = &printer->direct;

	if (G_UNLIKELY(item->kind == ITEM_EVENT)) {
		row_write_head(direct, item);
		row_write_times(direct, item);
		row_write_event(direct, item);
		return;
	}
	print_head(printer, item);
	if (G_UNLIKELY(direct->columns.bounds || direct->columns.wall))
		row_write_times(direct, item);
	print_insn(printer, item);
}
