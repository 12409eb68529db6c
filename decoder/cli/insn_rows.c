#include "decoder/cli/insn_rows.h"

#include <inttypes.h>

#include "decoder/analysis/activity.h"
#include "decoder/cli/fields.h"

enum width {
	ID_WIDTH = 18,
	CPU_WIDTH = 4,
	TID_WIDTH = 8,
	WALL_WIDTH = 30,
	ADDRESS_WIDTH = 18,
	KIND_WIDTH = 10,
	FUNCTION_WIDTH = 40,
	DISASSEMBLY_WIDTH = 40,
};

/* The shared fields go to an invocation's output, and this writer may have another. */
static struct invocation redirected(const struct row_writer *writer)
{
	struct invocation invocation = *writer->invocation;

	invocation.out = writer->out;
	return invocation;
}

void row_write_titles(struct row_writer *writer)
{
	const struct columns *columns = &writer->columns;
	Output *out = writer->out;

	output_printf(out, "%-*s %-*s%*s%*s", ID_WIDTH, "ID", TIME_WIDTH, "TIME", CPU_WIDTH, "CPU", TID_WIDTH,
		      "TID");
	if (columns->bounds)
		output_printf(out, "  %-*s  %-*s", TIME_WIDTH, "EARLIEST", TIME_WIDTH, "LATEST");
	if (columns->wall)
		output_printf(out, "  %-*s", WALL_WIDTH, "WALL CLOCK");
	output_printf(out, "  %*s", ADDRESS_WIDTH, "ADDRESS");
	if (columns->kind)
		output_printf(out, "  %-*s",
			      columns->symbols || columns->disassembly || columns->source ? KIND_WIDTH : 0,
			      "KIND");
	if (columns->symbols)
		output_printf(out, "  %-*s", columns->disassembly || columns->source ? FUNCTION_WIDTH : 0,
			      "FUNCTION");
	if (columns->disassembly)
		output_printf(out, "  %-*s", columns->source ? DISASSEMBLY_WIDTH : 0, "INSTRUCTION");
	output_text(out, columns->source ? "  SOURCE\n" : "\n");
}

static void text_number(Output *out, bool known, uint64_t number, size_t width)
{
	output_text(out, " ");
	if (known) {
		output_number(out, number, width - 1);
	} else {
		output_spaces(out, width - 2);
		output_text(out, "-");
	}
}

static void text_head(struct row_writer *writer, const struct item *item, const char *id)
{
	Output *out = writer->out;

	writer->ordinal_end = out->used + strlen(id);
	output_name(out, id, ID_WIDTH);
	output_text(out, " ");
	text_time(writer->out, &writer->invocation->trace->timebase, item->tsc);
	writer->time_end = out->used - strlen("s");
	text_number(out, !writer->invocation->trace->manifest->per_thread, item->flow->unit.lane, CPU_WIDTH);
	text_number(out, item->identity && item->identity->tid >= 0, item->identity ? item->identity->tid : 0,
		    TID_WIDTH);
}

static void json_head(struct row_writer *writer, const struct item *item, const char *id)
{
	struct invocation invocation = redirected(writer);
	Output *out = writer->out;

	json_row_begin(out);
	json_string(out, "id", id);
	writer->ordinal_end = out->used - strlen("\"");
	json_time(&invocation, "time_ns", item->tsc);
	writer->time_end = out->used;
	json_cpu(&invocation, item->flow->unit.lane);
	if (item->identity)
		json_number(out, "tid", item->identity->tid);
	else
		json_string(out, "tid", NULL);
}

void row_write_head(struct row_writer *writer, const struct item *item)
{
	struct id id = item_id(writer->invocation->trace, item);
	char text[ID_TEXT_BYTES];

	id_format(&id, text);
	if (writer->invocation->json)
		json_head(writer, item, text);
	else
		text_head(writer, item, text);
	if (!writer->invocation->trace->timebase.timed)
		writer->time_end = 0;
}

static void write_bounds(struct row_writer *writer, const struct item *item)
{
	struct time_bounds bounds = item_bounds(item);
	struct invocation invocation = redirected(writer);

	if (!invocation.json) {
		output_text(writer->out, "  ");
		text_time(writer->out, &writer->invocation->trace->timebase, bounds.earliest_tsc);
		output_text(writer->out, "  ");
		text_time(writer->out, &writer->invocation->trace->timebase, bounds.latest_tsc);
		return;
	}
	json_time(&invocation, "earliest_ns", bounds.earliest_tsc);
	json_time(&invocation, "latest_ns", bounds.latest_tsc);
	if (invocation.trace->timebase.timed)
		json_tsc(writer->out, "tsc", item->tsc);
	else
		json_string(writer->out, "tsc", NULL);
}

static void write_wall(struct row_writer *writer, const struct item *item)
{
	char text[WALL_TEXT_BYTES] = "unknown";
	uint64_t wall_ns;
	bool known = timebase_wall_ns(&writer->invocation->trace->timebase, item->tsc, &wall_ns);

	if (known)
		wall_format(wall_ns, text);
	if (writer->invocation->json) {
		json_string(writer->out, "wall", known ? text : NULL);
	} else {
		output_text(writer->out, "  ");
		output_name(writer->out, text, WALL_WIDTH);
	}
}

void row_write_times(struct row_writer *writer, const struct item *item)
{
	writer->out->needs_comma = true;
	if (writer->columns.bounds)
		write_bounds(writer, item);
	if (writer->columns.wall)
		write_wall(writer, item);
}

/* "parse+0x1c". Free it with g_free(). */
static char *place_text(const struct function *function, uint64_t offset)
{
	if (function->flags & FUNCTION_UNNAMED)
		return g_strdup_printf("%s+0x%" PRIx64, function_file(function), offset);
	if (offset == function->offset)
		return g_strdup(function_name(function));
	return g_strdup_printf("%s+0x%" PRIx64, function_name(function), offset - function->offset);
}

/* A branch's target is named if it lies in the same file. Free it with g_free(). */
static char *insn_text(const struct row_writer *writer, const struct item *item)
{
	const struct mapping *mapping = item_mapping(writer->invocation->trace, item);
	struct disassembly disassembly;

	item_disassemble(writer->invocation->trace, item, writer->columns.syntax, &disassembly);
	if (!disassembly.target || writer->invocation->json || !writer->columns.symbols)
		return g_strdup(disassembly.text);

	const struct function *target =
		symbols_function(writer->invocation->symbols, mapping, disassembly.target);
	g_autofree char *place = place_text(target, disassembly.target - mapping->named_bias);

	return target->flags & FUNCTION_UNBOUNDED ? g_strdup(disassembly.text)
						  : g_strdup_printf("%s <%s>", disassembly.text, place);
}

static GArray *source_of(const struct row_writer *writer, const struct item *item)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));

	symbols_source(writer->invocation->symbols, item_mapping(writer->invocation->trace, item), item->ip,
		       frames);
	return frames;
}

static void json_place(Output *out, const struct source_frame *frame)
{
	json_string(out, "source", frame->file);
	json_number(out, "line", frame->line);
	json_number(out, "column", frame->column);
}

/* Each inlined function comes with the place of its call, which the next frame holds. */
static void json_source(const struct row_writer *writer, const struct item *item)
{
	g_autoptr(GArray) found = source_of(writer, item);
	const struct source_frame *frames = (const struct source_frame *)found->data;
	Output *out = writer->out;

	json_place(out, found->len ? frames : &(struct source_frame){});
	json_open(out, "inlined", '[');
	for (size_t i = 1; i < found->len; i++) {
		json_open(out, NULL, '{');
		json_string(out, "function", frames[i - 1].function);
		json_place(out, &frames[i]);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void json_insn(const struct row_writer *writer, const struct item *item)
{
	const struct invocation *invocation = writer->invocation;
	const struct mapping *mapping = item_mapping(invocation->trace, item);
	Output *out = writer->out;

	out->needs_comma = true;
	json_address(out, "ip", item->ip);
	if (writer->columns.kind)
		json_string(out, "kind", branch_name(item_branch(invocation->trace, item)));
	if (writer->columns.symbols) {
		const struct function *function = symbols_function(invocation->symbols, mapping, item->ip);

		json_string(out, "function", function_name(function));
		json_number(out, "offset", item->ip - function_ip(function, mapping));
		json_string(out, "file", image_file(mapping->named_image));
	}
	if (writer->columns.disassembly) {
		g_autofree char *text = insn_text(writer, item);

		json_string(out, "disassembly", text);
	}
	if (writer->columns.source)
		json_source(writer, item);
	json_row_end(out);
}

/* "sum.h:4 in add, inlined at main.c:12". Free it with g_free(). */
static char *source_text(const struct row_writer *writer, const struct item *item)
{
	g_autoptr(GArray) frames = source_of(writer, item);
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < frames->len; i++) {
		const struct source_frame *frame = &g_array_index(frames, struct source_frame, i);
		g_autofree char *file = g_path_get_basename(frame->file ?: "?");

		g_string_append_printf(text, "%s:%u", file, frame->line);
		if (i + 1 < frames->len)
			g_string_append_printf(text, " in %s, inlined at ", frame->function ?: "?");
	}
	return g_string_free(text, FALSE);
}

static char *function_text(const struct row_writer *writer, const struct item *item)
{
	const struct mapping *mapping = item_mapping(writer->invocation->trace, item);
	const struct function *function = symbols_function(writer->invocation->symbols, mapping, item->ip);
	g_autofree char *place = place_text(function, item->ip - mapping->named_bias);

	if (function->flags & FUNCTION_UNNAMED)
		return g_steal_pointer(&place);
	return g_strconcat(image_file(mapping->named_image), "`", place, NULL);
}

static void text_insn(const struct row_writer *writer, const struct item *item)
{
	const struct columns *columns = &writer->columns;
	struct cell {
		char *text;
		size_t width;
	} cells[] = {
		{ columns->kind ? g_strdup(branch_name(item_branch(writer->invocation->trace, item))) : NULL,
		  KIND_WIDTH },
		{ columns->symbols ? function_text(writer, item) : NULL, FUNCTION_WIDTH },
		{ columns->disassembly ? insn_text(writer, item) : NULL, DISASSEMBLY_WIDTH },
		{ columns->source ? source_text(writer, item) : NULL, 0 },
	};
	size_t count = G_N_ELEMENTS(cells);

	while (count && (!cells[count - 1].text || !*cells[count - 1].text))
		g_free(cells[--count].text);
	output_spaces(writer->out,
		      strlen("  ") + __builtin_clzll(item->ip | 1) / 4); /* for its leading zeros */
	output_hex(writer->out, item->ip);
	for (size_t i = 0; i < count; i++) {
		if (cells[i].text) {
			output_text(writer->out, "  ");
			output_name(writer->out, cells[i].text, i + 1 < count ? cells[i].width : 0);
		}
		g_free(cells[i].text);
	}
	output_text(writer->out, "\n");
}

void row_write_insn(struct row_writer *writer, const struct item *item)
{
	if (writer->invocation->json)
		json_insn(writer, item);
	else
		text_insn(writer, item);
}

static uint64_t gap_duration_ns(const struct row_writer *writer, const struct item *item)
{
	return selected_ns(writer->invocation->trace, &writer->invocation->selection, item->span);
}

static void json_event(const struct row_writer *writer, const struct item *item, const struct event *event)
{
	struct invocation invocation = redirected(writer);
	const struct span *span = item->span;
	Output *out = writer->out;

	json_string(out, "event", event->name);
	if (event->changes_cpu)
		json_number(out, "from_cpu", event->from_lane);
	if (event->type == EVENT_GAP)
		json_gap(&invocation, span);
	else if (event->type == EVENT_PTWRITE)
		json_address(out, "payload", span->payload);
	else if (span->ip)
		json_address(out, "address", span->ip);
	if (event->type == EVENT_GAP && invocation.trace->timebase.timed)
		json_number(out, "duration_ns", gap_duration_ns(writer, item));
	json_row_end(out);
}

static void text_event(const struct row_writer *writer, const struct item *item, const struct event *event)
{
	const struct span *span = item->span;
	char duration[DURATION_TEXT_BYTES];
	Output *out = writer->out;

	output_text(out, "  [");
	output_text(out, event->name);
	output_text(out, "]");
	if (event->type == EVENT_GAP) {
		g_autofree char *gap = gap_describe(span);

		output_text(out, " ");
		output_name(out, gap, 0);
		if (writer->invocation->trace->timebase.timed)
			output_printf(out, ", for %s",
				      duration_format(gap_duration_ns(writer, item), duration));
	} else if (event->type == EVENT_PTWRITE) {
		output_printf(out, " 0x%" PRIx64, span->payload);
	} else if (event->type == EVENT_SWITCH) {
		output_text(out, " ");
		output_name(out, item->identity ? item->identity->comm : "?", 0);
	} else if (span->ip) {
		output_printf(out, " at 0x%" PRIx64, span->ip);
	}
	if (event->changes_cpu)
		output_printf(out, ", from CPU %u", event->from_lane);
	output_text(out, "\n");
}

void row_write_event(struct row_writer *writer, const struct item *item)
{
	struct event event =
		item_event(writer->invocation->trace, item, writer->invocation->selection.from_tsc);

	if (writer->invocation->json)
		json_event(writer, item, &event);
	else
		text_event(writer, item, &event);
}
