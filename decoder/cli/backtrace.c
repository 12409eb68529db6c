#include "decoder/cli/backtrace.h"
#include "decoder/cli/fields.h"

#define TEXT_INNER_FRAMES 150
#define TEXT_OUTER_FRAMES 50
#define NAME_WIDTH 40

/* A frame, or a function that was inlined into it. */
struct line {
	const struct frame *frame;
	uint64_t ip; /* where it stands; 0 if unknown */
	struct source_frame source;
	bool inlined;
};

static const char *line_name(const struct line *line)
{
	return line->inlined ? line->source.function ?: "?" : frame_name(line->frame);
}

/* A tail call's own jump lies in the frame that it replaced, but the call before that ends where it returns.
 */
uint64_t backtrace_ip(const struct snapshot *snapshot, uint32_t index)
{
	const struct frame *callee = &g_array_index(snapshot->frames, struct frame, index) + 1;

	if (index + 1 == snapshot->frames->len)
		return snapshot->ip;
	if (callee->call_ip && !callee->tail)
		return callee->call_ip;
	return callee->return_ip ? callee->return_ip - 1 : 0;
}

/* Recursion asks about the same address over and over. */
struct liner {
	const struct invocation *invocation;
	const struct snapshot *snapshot;
	uint64_t ip;
	GArray *sources; /* struct source_frame, at `ip` */
};

static void look_up(struct liner *liner, uint64_t ip)
{
	if (ip == liner->ip)
		return;

	struct mapping mapping =
		trace_mapping(liner->invocation->trace, liner->snapshot->thread, ip, liner->snapshot->tsc);

	liner->ip = ip;
	g_array_set_size(liner->sources, 0);
	if (ip)
		symbols_source(liner->invocation->symbols, &mapping, ip, liner->sources);
}

static void each_line(struct liner *liner, uint32_t index,
		      void (*write)(struct invocation *, const struct line *), struct invocation *invocation)
{
	const struct frame *frame = &g_array_index(liner->snapshot->frames, struct frame, index);

	look_up(liner, frame->function ? backtrace_ip(liner->snapshot, index) : 0);
	for (size_t i = 0; i < MAX(liner->sources->len, 1); i++) {
		struct line line = { .frame = frame,
				     .ip = liner->ip,
				     .inlined = i + 1 < liner->sources->len };

		if (liner->sources->len)
			line.source = g_array_index(liner->sources, struct source_frame, i);
		write(invocation, &line);
	}
}

static void text_line(struct invocation *invocation, const struct line *line)
{
	const struct frame *frame = line->frame;
	Output *out = invocation->out;
	char id[ID_TEXT_BYTES] = "";

	if (!line->inlined)
		id_format(&frame->id, id);
	output_printf(out, "  %-18s ", id);
	output_name(out, line_name(line), frame->function ? NAME_WIDTH : 0);
	output_text(out, frame->function ? "  " : "");
	if (line->source.file) {
		output_name(out, line->source.file, 0);
		output_printf(out, ":%u", line->source.line);
	} else if (frame->function) {
		output_name(out, function_file(frame->function), 0);
	}
	output_text(out, line->inlined ? "  (inlined)\n" : frame->inferred ? "  (inferred)\n" : "\n");
}

void backtrace_text(struct invocation *invocation, const struct snapshot *snapshot)
{
	g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	struct liner liner = { invocation, snapshot, 0, sources };
	uint32_t count = snapshot->frames->len;

	for (uint32_t i = count; i--;) {
		each_line(&liner, i, text_line, invocation);
		if (count - i == TEXT_INNER_FRAMES && i > TEXT_OUTER_FRAMES + 1) {
			output_printf(invocation->out, "  ... %u more frames, which --json shows\n",
				      i - TEXT_OUTER_FRAMES);
			i = TEXT_OUTER_FRAMES;
		}
	}
	if (snapshot->gap)
		output_printf(invocation->out, "  no stack: a gap (%s)\n", gap_cause_name(snapshot->gap));
	else if (snapshot->too_deep)
		output_text(invocation->out,
			    "  older frames were dropped: the stack grew too deep to hold\n");
	else if (snapshot->unread)
		output_text(invocation->out, "  older frames were not read: try --look-back all\n");
}

static void json_line(struct invocation *invocation, const struct line *line)
{
	const struct frame *frame = line->frame;
	Output *out = invocation->out;

	json_open(out, NULL, '{');
	json_string(out, "function", line_name(line));
	json_id(out, &frame->id);
	json_number(out, "depth", frame->depth);
	json_time(invocation, "start_ns", frame->call_tsc);
	json_bool(out, "inferred", frame->inferred);
	json_bool(out, "inlined", line->inlined);
	json_bool(out, "kernel", frame->kernel);
	json_string(out, "file", frame->function ? function_file(frame->function) : NULL);
	if (line->ip)
		json_address(out, "ip", line->ip);
	json_string(out, "source", line->source.file);
	json_number(out, "line", line->source.line);
	json_close(out, '}');
}

void backtrace_json(struct invocation *invocation, const char *key, const struct snapshot *snapshot)
{
	g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	struct liner liner = { invocation, snapshot, 0, sources };

	json_open(invocation->out, key, '[');
	for (uint32_t i = snapshot->frames->len; i--;)
		each_line(&liner, i, json_line, invocation);
	json_close(invocation->out, ']');
}
