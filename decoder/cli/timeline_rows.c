#include "decoder/cli/timeline_rows.h"

#include <inttypes.h>

#include "bundle/text.h"
#include "decoder/cli/fields.h"

#define MAX_INDENT_LEVELS 32

enum width {
	WALL_WIDTH = 30,
	CPU_WIDTH = 4,
	TID_WIDTH = 8,
	COMM_WIDTH = 16,
	EVENT_WIDTH = 10,
	COLUMN_WIDTH = 44
};

static const char *const reason_names[LEAVE_REASONS] = {
	[LEAVE_UNKNOWN] = "unknown", [LEAVE_PREEMPTED] = "preempted",
	[LEAVE_SLEEP] = "sleep",     [LEAVE_UNINTERRUPTIBLE] = "uninterruptible",
	[LEAVE_DEAD] = "dead",
};

/* Returns false for what has none, such as a trigger. */
static bool row_lane(const struct timeline_row *row, uint32_t *out)
{
	*out = row->frame  ? row->stack->flow->unit.lane
	       : row->span ? row->span->batch->flow.unit.lane
			   : row->sideband->lane;
	return !row->sideband || row->sideband->schedule;
}

static struct time_bounds row_bounds(const struct timeline_row *row)
{
	if (row->frame)
		return stack_bounds(row->stack);
	if (row->span && row->tsc == row->span->span->start_tsc)
		return flow_event_bounds(&row->span->batch->flow, row->span->span);
	return (struct time_bounds){ row->tsc, row->tsc };
}

/* NULL if unknown. Within a second only the nine digits before the final Z change. */
static const char *wall_text(struct timeline_printer *printer, uint64_t tsc)
{
	uint64_t wall_ns;

	if (!timebase_wall_ns(&printer->invocation->trace->timebase, tsc, &wall_ns))
		return NULL;
	if (!*printer->wall_text || wall_ns / NS_PER_SECOND != printer->wall_second)
		wall_format(wall_ns, printer->wall_text);
	printer->wall_second = wall_ns / NS_PER_SECOND;
	for (char *digit = strchr(printer->wall_text, 'Z') - 1; g_ascii_isdigit(*digit);
	     digit--, wall_ns /= 10)
		*digit = (char)('0' + wall_ns % 10);
	return printer->wall_text;
}

static uint64_t gap_ns(const struct invocation *invocation, const struct timeline_row *row)
{
	const struct timebase *timebase = &invocation->trace->timebase;

	return timebase_ns(timebase,
			   CLAMP(invocation->selection.to_tsc, row->tsc, row->span->span->end_tsc)) -
	       timebase_ns(timebase, row->tsc);
}

static void json_frame(const struct timeline_printer *printer, const struct timeline_row *row)
{
	Output *out = printer->invocation->out;

	json_key(out, "function");
	labels_write(printer->labels, row->frame->kind, row->frame->function);
	json_id(out, &row->frame->id);
	json_number(out, "depth", row->stack->count - 1);
	if (row->closes)
		json_string(out, "end", frame_end_name(row->frame->end));
	else if (row->frame->tail)
		json_bool(out, "tail", true);
}

static void json_span(struct invocation *invocation, const struct timeline_row *row)
{
	const struct span *span = row->span->span;
	struct id id = id_of_event(invocation->trace, &row->span->batch->flow, span);

	json_id(invocation->out, &id);
	if (span->state == SPAN_GAP) {
		json_gap(invocation, span);
		json_number(invocation->out, "duration_ns", (int64_t)gap_ns(invocation, row));
	} else if (span->event == EVENT_PTWRITE) {
		json_address(invocation->out, "payload", span->payload);
	}
}

static void json_other_thread(Output *out, const struct thread *thread, uint64_t tsc)
{
	if (!thread) {
		json_string(out, "to_tid", NULL);
		return;
	}
	json_number(out, "to_pid", thread->process->pid);
	json_number(out, "to_tid", thread_identity(thread, tsc)->tid);
	json_string(out, "to_comm", thread_identity(thread, tsc)->comm);
}

static void json_sideband(struct invocation *invocation, const struct sideband_event *event)
{
	Output *out = invocation->out;

	switch (event->kind) {
	case RECORD_SWITCH:
		json_other_thread(out, event->schedule->to, event->tsc);
		json_string(out, "reason", reason_names[event->schedule->reason]);
		break;
	case RECORD_WAKE:
		json_other_thread(out, event->schedule->to, event->tsc);
		json_bool(out, "in_interrupt", event->schedule->in_interrupt);
		break;
	case RECORD_LOSS:
		json_time(invocation, "until_ns", event->schedule->until_tsc);
		break;
	case RECORD_FORK:
		json_number(out, "parent_tid", event->record->fork.parent_tid);
		break;
	case RECORD_SIGNAL:
		json_number(out, "signal", event->record->signal.number);
		json_address(out, "address", event->record->signal.address);
		break;
	case RECORD_TRIGGER:
		json_string(out, "text", event->record->trigger.text);
		break;
	default:
		break;
	}
}

static void print_json(struct timeline_printer *printer, const struct timeline_row *row)
{
	struct invocation *invocation = printer->invocation;
	struct time_bounds bounds = row_bounds(row);
	Output *out = invocation->out;
	uint32_t lane;

	json_row_begin(out);
	if (invocation->trace->timebase.timed)
		json_tsc(out, "tsc", row->tsc);
	else
		json_string(out, "tsc", NULL);
	json_time(invocation, "time_ns", row->tsc);
	if (row_lane(row, &lane))
		json_cpu(invocation, lane);
	else
		json_string(out, "cpu", NULL);
	json_thread(invocation, row->thread, row->tsc);
	json_string(out, "event", row->event);
	if (row->frame)
		json_frame(printer, row);
	else if (row->span)
		json_span(invocation, row);
	else
		json_sideband(invocation, row->sideband);
	json_time(invocation, "earliest_ns", bounds.earliest_tsc);
	json_time(invocation, "latest_ns", bounds.latest_tsc);
	json_string(out, "wall", wall_text(printer, row->tsc));
	json_row_end(out);
}

static char *thread_describe(const struct thread *thread, uint64_t tsc)
{
	const struct identity *identity = thread ? thread_identity(thread, tsc) : NULL;

	if (!thread || thread->idle)
		return g_strdup(thread ? "idle" : "an unknown thread");
	return g_strdup_printf("%d %s", identity->tid, identity->comm);
}

static char *sideband_describe(const struct sideband_event *event)
{
	const struct schedule_event *schedule = event->schedule;
	g_autofree char *other = event->kind == RECORD_SWITCH || event->kind == RECORD_WAKE
					 ? thread_describe(schedule->to, event->tsc)
					 : NULL;

	switch (event->kind) {
	case RECORD_SWITCH:
		if (!schedule->reason || (event->thread && event->thread->idle))
			return g_strdup_printf("to %s", other);
		return g_strdup_printf("to %s (%s)", other, reason_names[schedule->reason]);
	case RECORD_WAKE:
		return g_strconcat(other, schedule->in_interrupt ? " (from an interrupt)" : "", NULL);
	case RECORD_LOSS:
		return g_strdup("of switch and wake records");
	case RECORD_FORK:
		return g_strdup_printf("from %d", event->record->fork.parent_tid);
	case RECORD_SIGNAL:
		return g_strdup_printf("SIG%s", sigabbrev_np(event->record->signal.number) ?: "RT");
	case RECORD_TRIGGER:
		return g_strdup(event->record->trigger.text);
	default:
		return g_strdup("");
	}
}

/* What follows the event's name. It is not yet printable. */
static char *row_describe(const struct invocation *invocation, const struct timeline_row *row)
{
	char duration[DURATION_TEXT_BYTES];

	if (row->frame)
		return g_strdup(frame_name(row->frame));
	if (row->sideband)
		return sideband_describe(row->sideband);
	if (row->span->span->state != SPAN_GAP)
		return row->span->span->event == EVENT_PTWRITE
			       ? g_strdup_printf("0x%" PRIx64, row->span->span->payload)
			       : g_strdup("");

	g_autofree char *gap = gap_describe(row->span->span);

	return g_strdup_printf("%s, for %s", gap, duration_format(gap_ns(invocation, row), duration));
}

static size_t row_indent(const struct timeline_row *row)
{
	return row->frame ? MIN(row->stack->count - 1, MAX_INDENT_LEVELS) : 0;
}

static void text_head(struct timeline_printer *printer, const struct timeline_row *row)
{
	Output *out = printer->invocation->out;
	uint32_t lane;

	text_time(printer->invocation->out, &printer->invocation->trace->timebase, row->tsc);
	if (printer->bounds) {
		struct time_bounds bounds = row_bounds(row);

		output_spaces(out, 2);
		text_time(printer->invocation->out, &printer->invocation->trace->timebase,
			  bounds.earliest_tsc);
		output_spaces(out, 2);
		text_time(printer->invocation->out, &printer->invocation->trace->timebase, bounds.latest_tsc);
	}
	if (printer->wall) {
		output_spaces(out, 2);
		output_name(out, wall_text(printer, row->tsc) ?: "unknown", WALL_WIDTH);
	}
	output_spaces(out, 1);
	if (row_lane(row, &lane) && !printer->invocation->trace->manifest->per_thread)
		output_number(out, lane, CPU_WIDTH - 1);
	else
		output_printf(out, "%*s", CPU_WIDTH - 1, "-");
}

static const char *event_word(const struct timeline_row *row)
{
	if (row->closes)
		return frame_end_name(row->frame->end);
	return row->frame && row->frame->tail ? "tail call" : row->event;
}

static void text_body(const struct timeline_printer *printer, const struct timeline_row *row)
{
	const struct identity *identity = row->thread ? thread_identity(row->thread, row->tsc) : NULL;
	Output *out = printer->invocation->out;

	if (identity && identity->tid >= 0)
		output_number(out, identity->tid, TID_WIDTH);
	else
		output_printf(out, "%*s", TID_WIDTH, "-");
	output_spaces(out, 2);
	output_name(out, identity ? identity->comm : "", COMM_WIDTH);
	output_spaces(out, 1);
	output_name(out, event_word(row), EVENT_WIDTH);
	output_spaces(out, 1 + row_indent(row));
	if (row->frame) {
		labels_write(printer->labels, row->frame->kind, row->frame->function);
	} else {
		g_autofree char *text = row_describe(printer->invocation, row);

		output_name(out, text, 0);
	}
}

/* A row about another thread that wakes a chosen one, or makes way for it, goes in the chosen one's column.
 */
static void text_cell(const struct timeline_printer *printer, const struct timeline_row *row)
{
	const struct sideband_event *event = row->sideband;
	bool has_other = event && (event->kind == RECORD_SWITCH || event->kind == RECORD_WAKE);
	unsigned int column = 0;
	bool passive = !g_ptr_array_find(printer->columns, row->thread, &column) && has_other &&
		       g_ptr_array_find(printer->columns, event->schedule->to, &column);
	const char *word = row->frame			? (row->closes ? "<" : ">")
			   : !passive			? row->event
			   : event->kind == RECORD_WAKE ? "woken by"
							: "runs after";
	g_autofree char *detail =
		passive ? thread_describe(row->thread, row->tsc) : row_describe(printer->invocation, row);
	g_autofree char *cell =
		g_strdup_printf("%*s%s %s", (int)MIN(row_indent(row), COLUMN_WIDTH / 2), "", word, detail);
	g_autofree char *printable = text_printable(cell);
	Output *out = printer->invocation->out;

	for (unsigned int i = 0; i < column; i++)
		output_name(out, "  |", COLUMN_WIDTH + 4);
	output_text(out, "  | ");
	if (column + 1 < printer->columns->len && g_utf8_strlen(printable, -1) > COLUMN_WIDTH)
		g_strlcpy(g_utf8_offset_to_pointer(printable, COLUMN_WIDTH - 3), "...", sizeof("..."));
	output_text(out, printable);
}

void timeline_print_titles(struct timeline_printer *printer)
{
	Output *out = printer->invocation->out;

	if (printer->invocation->json)
		return;
	output_name(out, "TIME", TIME_WIDTH);
	if (printer->bounds)
		output_printf(out, "  %-*s  %-*s", TIME_WIDTH, "EARLIEST", TIME_WIDTH, "LATEST");
	if (printer->wall)
		output_printf(out, "  %-*s", WALL_WIDTH, "WALL CLOCK");
	output_printf(out, "%*s", CPU_WIDTH, "CPU");
	if (!printer->columns)
		output_printf(out, "%*s  %-*s %-*s WHAT", TID_WIDTH, "TID", COMM_WIDTH, "COMM", EVENT_WIDTH,
			      "EVENT");
	for (size_t i = 0; printer->columns && i < printer->columns->len; i++) {
		g_autofree char *title =
			thread_describe(printer->columns->pdata[i], printer->invocation->selection.to_tsc);

		output_text(out, "  | ");
		output_name(out, title, i + 1 < printer->columns->len ? COLUMN_WIDTH : 0);
	}
	output_text(out, "\n");
}

void timeline_print(struct timeline_printer *printer, const struct timeline_row *row)
{
	if (printer->invocation->json) {
		print_json(printer, row);
		return;
	}
	if (row->closes && row->frame->end == END_TAIL)
		return; /* the next row, at the same depth, says it all */
	text_head(printer, row);
	if (printer->columns)
		text_cell(printer, row);
	else
		text_body(printer, row);
	output_text(printer->invocation->out, "\n");
}
