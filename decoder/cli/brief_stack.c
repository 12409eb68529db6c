#include "decoder/cli/brief_stack.h"

#include "decoder/cli/backtrace.h"
#include "decoder/cli/fields.h"

#define MAX_PERIOD 16
#define MIN_FOLDED_FRAMES 8
#define OUTERMOST_LINES 3
#define MAX_JSON_FRAMES 4096
#define MAX_KERNEL_NAMES 9

/* Where the frame stands. Its `ip` is 0 if that is not known, as when its callee jumped elsewhere. */
static struct spot frame_spot(const struct invocation *invocation, const struct snapshot *stack, size_t index)
{
	const struct frame *frame = snapshot_frame(stack, index);
	struct spot spot = { stack->thread, stack->tsc, backtrace_ip(stack, index) };
	struct mapping mapping = trace_mapping(invocation->trace, spot.thread, spot.ip, spot.tsc);
	const struct function *function = symbols_function(invocation->symbols, &mapping, spot.ip);

	if (!frame->function ||
	    ((function->parent ?: function) != frame->function && !(function->flags & FUNCTION_UNBOUNDED)))
		spot.ip = 0;
	return spot;
}

/* The frames [first, end), which are shown as one. With a period they only repeat those inside them. */
struct row {
	size_t first, end;
	size_t period;
};

static bool is_alike(const struct frame *a, const struct frame *b)
{
	return a->function == b->function && a->kind == b->kind;
}

static struct row find_repeats(const struct snapshot *stack, size_t end)
{
	for (size_t period = 1; period <= MAX_PERIOD && end + period <= stack->frames->len; period++) {
		size_t first = end;

		while (first &&
		       is_alike(snapshot_frame(stack, first - 1), snapshot_frame(stack, first - 1 + period)))
			first--;
		if (end - first >= MAX(MIN_FOLDED_FRAMES, 2 * period))
			return (struct row){ end - (end - first) / period * period, end, period };
	}
	return (struct row){ end - 1, end, 0 };
}

/* Returns struct row, innermost first. */
static GArray *fold(const struct snapshot *stack, bool join_kernel)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));

	for (size_t end = stack->frames->len; end;) {
		struct row row = find_repeats(stack, end);

		while (join_kernel && !row.period && row.first &&
		       snapshot_frame(stack, row.first)->function &&
		       snapshot_frame(stack, row.first)->kernel &&
		       snapshot_frame(stack, row.first - 1)->kernel)
			row.first--;
		g_array_append_val(rows, row);
		end = row.first;
	}
	return rows;
}

/* The ways into the kernel and off the CPU are always the same. */
static bool is_entry_code(const struct frame *frame)
{
	static const char *const prefixes[] = { "entry_SYSCALL", "do_syscall_", "x64_sys_call",
						"asm_",		 "__sysvec_",	"__switch_to" };

	for (size_t i = 0; frame->function && i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(frame_name(frame), prefixes[i]))
			return true;
	return false;
}

static void say_kernel_row(Output *out, const struct snapshot *stack, struct row row)
{
	for (size_t i = row.first, said = 0; i < row.end; i++) {
		if (i > row.first && is_entry_code(snapshot_frame(stack, i)))
			continue;
		if (said == MAX_KERNEL_NAMES / 2 && row.end - i > MAX_KERNEL_NAMES - said) {
			output_text(out, " > ...");
			i = row.end - (MAX_KERNEL_NAMES - said - 1);
		}
		output_text(out, said++ ? " > " : "");
		output_name(out, frame_name(snapshot_frame(stack, i)), 0);
	}
}

static void say_frame(const struct invocation *invocation, const struct snapshot *stack, size_t index)
{
	const struct frame *frame = snapshot_frame(stack, index);
	struct spot spot = frame_spot(invocation, stack, index);

	if (spot.ip || (frame->function && !frame->function->image && !frame->function->offset))
		say_spot(invocation, spot);
	else
		output_name(invocation->out, frame_name(frame), 0);
	output_text(invocation->out, frame->inferred ? " (inferred)" : "");
}

static void say_row(const struct invocation *invocation, const struct snapshot *stack, struct row row)
{
	if (row.period == 1)
		output_printf(invocation->out, "... %zu more of the same", row.end - row.first);
	else if (row.period)
		output_printf(invocation->out, "... those %zu frames, %zu more times", row.period,
			      (row.end - row.first) / row.period);
	else if (snapshot_frame(stack, row.first)->kernel)
		say_kernel_row(invocation->out, stack, row);
	else
		say_frame(invocation, stack, row.first);
}

static void say_limits(Output *out, const struct snapshot *stack, size_t indent)
{
	if (stack->frames->len && !stack->unread && !stack->too_deep)
		return;
	output_spaces(out, indent);
	if (stack->gap)
		output_printf(out, "(no stack: a gap, %s)\n", gap_cause_name(stack->gap));
	else if (stack->too_deep)
		output_text(out, "(too deep to keep the outer frames)\n");
	else if (stack->frames->len)
		output_text(out, "(older frames may lie beyond --look-back)\n");
	else
		output_text(out, "(no stack: none of its code is in the trace that was read)\n");
}

void say_stack(const struct invocation *invocation, const struct snapshot *stack, size_t indent,
	       size_t max_lines)
{
	g_autoptr(GArray) rows = fold(stack, true);
	Output *out = invocation->out;

	for (size_t i = 0; i < rows->len; i++) {
		struct row row = g_array_index(rows, struct row, i);

		output_spaces(out, indent);
		if (i == max_lines && i + 1 + OUTERMOST_LINES < rows->len) {
			i = rows->len - OUTERMOST_LINES - 1;
			output_printf(out, "... %zu frames",
				      row.end - g_array_index(rows, struct row, i).first);
		} else {
			say_row(invocation, stack, row);
		}
		output_text(out, "\n");
	}
	say_limits(out, stack, indent);
}

static void json_frame(const struct invocation *invocation, const struct snapshot *stack, size_t index)
{
	const struct frame *frame = snapshot_frame(stack, index);
	struct spot spot = frame_spot(invocation, stack, index);
	Output *out = invocation->out;

	json_open(out, NULL, '{');
	json_number(out, "depth", (int64_t)index);
	json_string(out, "function", frame_name(frame));
	json_id(out, &frame->id);
	json_bool(out, "kernel", frame->kernel);
	json_bool(out, "inferred", frame->inferred);
	if (spot.ip)
		json_source(invocation, spot);
	json_close(out, '}');
}

void json_stack(const struct invocation *invocation, const char *key, const struct snapshot *stack)
{
	g_autoptr(GArray) rows = fold(stack, false);

	json_open(invocation->out, key, '[');
	for (size_t i = 0; i < rows->len; i++) {
		struct row row = g_array_index(rows, struct row, i);

		if (!row.period && (i < MAX_JSON_FRAMES / 2 || rows->len - i <= MAX_JSON_FRAMES / 2))
			json_frame(invocation, stack, row.first);
	}
	json_close(invocation->out, ']');
}
