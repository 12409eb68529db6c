#include "decoder/analysis/activity.h"
#include "decoder/cli/stack_options.h"
#include "decoder/cli/timeline_rows.h"

#define MAX_COLUMNS 8

static struct {
	GPtrArray *events;
	bool bounds, wall, side_by_side;
} chosen;

static const struct command_option options[] = {
	{ "event", 0, "LIST", OPTION_TEXTS, &chosen.events, "Only these events, such as switch,wake,gap" },
	{ "side-by-side", 0, NULL, OPTION_FLAG, &chosen.side_by_side, "Give each selected thread a column" },
	{ "bounds", 0, NULL, OPTION_FLAG, &chosen.bounds,
	  "Add the times between which each event must have happened" },
	{ "wall", 0, NULL, OPTION_FLAG, &chosen.wall, "Add the wall-clock time" },
	LOOK_BACK_OPTION,
	{},
};

enum row_kind {
	ROW_NONE,
	/* These need PT. */
	ROW_CALL,
	ROW_RETURN,
	ROW_INFERRED,
	ROW_SYSCALL,
	ROW_INTERRUPT,
	ROW_HANDLER,
	ROW_GAP,
	ROW_PTWRITE,
	ROW_TSX,
	ROW_POWER,
	/* From here on, the sideband has them. */
	ROW_SWITCH,
	ROW_WAKE,
	ROW_FORK,
	ROW_EXEC,
	ROW_EXIT,
	ROW_SIGNAL,
	ROW_TRIGGER,
	ROW_LOSS,
	ROW_KINDS
};

static const char *const row_names[ROW_KINDS + 1] = {
	[ROW_CALL] = "call",	   [ROW_RETURN] = "return",	  [ROW_INFERRED] = "inferred",
	[ROW_SYSCALL] = "syscall", [ROW_INTERRUPT] = "interrupt", [ROW_HANDLER] = "handler",
	[ROW_GAP] = "gap",	   [ROW_PTWRITE] = "ptwrite",	  [ROW_TSX] = "tsx",
	[ROW_POWER] = "power",	   [ROW_SWITCH] = "switch",	  [ROW_WAKE] = "wake",
	[ROW_FORK] = "fork",	   [ROW_EXEC] = "exec",		  [ROW_EXIT] = "exit",
	[ROW_SIGNAL] = "signal",   [ROW_TRIGGER] = "trigger",	  [ROW_LOSS] = "loss",
};

struct timeline {
	struct stack_pass pass; /* first, so that a pass is its timeline */
	struct timeline_printer printer;
	uint32_t wanted; /* a bit for each enum row_kind */
	Sideband *sideband;
	struct sideband_event next;
	bool has_next;
};

static bool is_wanted(const struct timeline *timeline, enum row_kind kind)
{
	return timeline->wanted >> kind & 1;
}

static void print_sideband(struct timeline *timeline, uint64_t until_tsc)
{
	static const enum row_kind kinds[RECORD_KINDS] = {
		[RECORD_SWITCH] = ROW_SWITCH, [RECORD_WAKE] = ROW_WAKE,	      [RECORD_LOSS] = ROW_LOSS,
		[RECORD_FORK] = ROW_FORK,     [RECORD_EXEC] = ROW_EXEC,	      [RECORD_EXIT] = ROW_EXIT,
		[RECORD_SIGNAL] = ROW_SIGNAL, [RECORD_TRIGGER] = ROW_TRIGGER,
	};
	struct sideband_event *next = &timeline->next;

	while (timeline->has_next && next->tsc <= until_tsc &&
	       !output_failed(timeline->printer.invocation->out)) {
		if (is_wanted(timeline, kinds[next->kind]))
			timeline_print(&timeline->printer,
				       &(struct timeline_row){ .event = row_names[kinds[next->kind]],
							       .tsc = next->tsc,
							       .thread = next->thread,
							       .sideband = next });
		timeline->has_next = sideband_next(timeline->sideband, next);
	}
}

static void print_row(struct timeline *timeline, enum row_kind kind, struct timeline_row row)
{
	if (!is_wanted(timeline, kind))
		return;
	row.event = row.event ?: row_names[kind];
	print_sideband(timeline, row.tsc);
	timeline_print(&timeline->printer, &row);
	timeline->pass.stop = output_failed(timeline->printer.invocation->out);
}

static void open_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	static const enum row_kind kinds[FRAME_KINDS] = {
		[FRAME_FUNCTION] = ROW_CALL,
		[FRAME_SYSCALL] = ROW_SYSCALL,
		[FRAME_INTERRUPT] = ROW_INTERRUPT,
		[FRAME_SIGNAL] = ROW_HANDLER,
	};

	if (!frame->continued)
		print_row(
			(struct timeline *)pass, frame->inferred ? ROW_INFERRED : kinds[frame->kind],
			(struct timeline_row){
				.tsc = stack->tsc, .thread = stack->thread, .stack = stack, .frame = frame });
}

static void close_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	if (frame->end != END_GAP && frame->end != END_OPEN)
		print_row((struct timeline *)pass, ROW_RETURN,
			  (struct timeline_row){ .tsc = stack->tsc,
						 .thread = stack->thread,
						 .stack = stack,
						 .frame = frame,
						 .closes = true });
}

/* A gap that began before the selection is told at its start. */
static void begin_span(struct stack_pass *pass, struct stack *, const struct merged_span *merged)
{
	static const enum row_kind kinds[SPAN_EVENTS] = {
		[EVENT_PTWRITE] = ROW_PTWRITE, [EVENT_TSX_BEGIN] = ROW_TSX, [EVENT_TSX_COMMIT] = ROW_TSX,
		[EVENT_TSX_ABORT] = ROW_TSX,   [EVENT_POWER] = ROW_POWER,
	};
	struct timeline *timeline = (struct timeline *)pass;
	const struct span *span = merged->span;
	struct timeline_row row = { .tsc = MAX(span->start_tsc,
					       timeline->printer.invocation->selection.from_tsc),
				    .thread = span->thread,
				    .span = merged };

	if (span->state == SPAN_GAP) {
		print_row(timeline, ROW_GAP, row);
	} else if (row.tsc == span->start_tsc) {
		row.event = span_event_name(span->event);
		print_row(timeline, kinds[span->event], row);
	}
}

static struct error *events_parse(uint32_t *out)
{
	*out = chosen.events ? 0 : ~(1U << ROW_NONE);
	for (size_t i = 0; chosen.events && i < chosen.events->len; i++) {
		g_auto(GStrv) words = g_strsplit(chosen.events->pdata[i], ",", -1);

		for (char **word = words; *word; word++) {
			enum row_kind kind = ROW_CALL;

			g_strstrip(*word);
			while (kind < ROW_KINDS && !g_str_equal(*word, row_names[kind]))
				kind++;
			if (kind == ROW_KINDS) {
				g_autofree char *all = g_strjoinv(", ", (char **)row_names + ROW_CALL);

				return usage_error(
					error_remedy(error_new("--event: there is no event \"%s\"", *word),
						     "there are: %s", all));
			}
			*out |= 1U << kind;
		}
	}
	return NULL;
}

static struct error *choose_columns(Workers *workers, const struct selection *selection, GPtrArray *columns)
{
	g_autoptr(GArray) activities = activity_measure(workers, selection);

	for (size_t i = 0; i < activities->len; i++)
		g_ptr_array_add(columns, (void *)g_array_index(activities, struct activity, i).thread);
	if (columns->len && columns->len <= MAX_COLUMNS)
		return NULL;
	return usage_error(
		error_remedy(error_new("--side-by-side takes 1 to %d threads, and %u ran in the selection",
				       MAX_COLUMNS, columns->len),
			     "choose them with --tid, --pid or --comm; `flightpt threads` lists them"));
}

static struct error *timeline_run(struct invocation *invocation)
{
	g_autoptr(Workers) workers = stack_workers(invocation);
	g_autoptr(Labels) labels = labels_new(invocation);
	g_autoptr(Sideband) sideband = sideband_new(invocation->trace, &invocation->selection);
	g_autoptr(GPtrArray) columns = chosen.side_by_side && !invocation->json ? g_ptr_array_new() : NULL;
	struct timeline timeline = {
		.pass = { .open = open_frame, .close = close_frame, .span = begin_span, .interleaved = true },
		.printer = { .invocation = invocation,
			     .labels = labels,
			     .bounds = chosen.bounds,
			     .wall = chosen.wall,
			     .columns = columns },
		.sideband = sideband,
	};
	struct error *err =
		events_parse(&timeline.wanted) ?: look_back_parse(invocation, &timeline.pass.look_back);

	if (!err && columns)
		err = choose_columns(workers, &invocation->selection, columns);
	if (err)
		return err;
	timeline_print_titles(&timeline.printer);
	timeline.has_next = sideband_next(sideband, &timeline.next);
	if (timeline.wanted & ((1U << ROW_SWITCH) - 1))
		stacks_run(workers, &invocation->selection, &timeline.pass);
	print_sideband(&timeline, UINT64_MAX);
	return NULL;
}

const struct command timeline_command = {
	.name = "timeline",
	.arguments = "BUNDLE",
	.summary = "Show what all CPUs did, merged in time order",
	.examples = "  flightpt timeline app.fpt --last 50us --wall\n"
		    "  flightpt timeline app.fpt --event switch,wake,gap --json\n"
		    "  flightpt timeline app.fpt --side-by-side --tid 4711,4712 --last 100us",
	.options = options,
	.run = timeline_run,
};
