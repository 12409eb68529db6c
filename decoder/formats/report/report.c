#include "decoder/formats/report/report.h"

#include "decoder/formats/export/flames.h"
#include "decoder/formats/export/marks.h"
#include "decoder/formats/json.h"
#include "decoder/formats/report/occupancy.h"
#include "decoder/formats/report/page.h"
#include "decoder/formats/report/slowest.h"
#include "decoder/threads/stack/stacks.h"

/* These keep the page to a few megabytes. */
#define MAX_STACKS 100000
#define MAX_MARKS 200

struct report {
	const struct export_job *job;
	const Trace *trace;
	Output *out;
	Captions *captions;
	Flames *flames;
	Stretches *stretches;
	GArray *slowest;
	uint64_t insns;
	bool lists_calls; /* of the thread whose span it is */
};

static void open_call(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	flames_open(((struct report *)pass->context)->flames, stack, frame);
}

static void close_call(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct report *report = pass->context;

	report->insns += frame->self_insns;
	flames_close(report->flames, stack, frame);
	if (report->lists_calls)
		slowest_add(report->slowest, report->captions, stack, frame);
}

/* The long waits of idle threads and of the recorder would crowd out those of the programs. */
static bool is_bystander(const struct thread *thread, uint64_t tsc)
{
	return thread->idle || g_str_has_prefix(thread_identity(thread, tsc)->comm, "flightpt-");
}

static void take_span(struct stack_pass *pass, struct stack *stack, const struct merged_span *span)
{
	struct report *report = pass->context;

	report->lists_calls = stack && (selection_picks_threads(report->job->selection) ||
					!is_bystander(stack->thread, span->span->start_tsc));
	stretches_add(report->stretches, span);
}

static void finish_thread(struct stack_pass *pass, struct stack *stack)
{
	flames_finish_thread(((struct report *)pass->context)->flames, stack);
}

static void write_text(const struct report *report, const char *key, const char *text)
{
	json_string(report->out, key, caption_of(report->captions, text)->text);
}

static void write_facts(const struct report *report, const char *bundle_name)
{
	const struct selection *selection = report->job->selection;
	const struct timebase *timebase = &report->trace->timebase;
	const Manifest *manifest = report->trace->manifest;
	Output *out = report->out;
	char wall[WALL_TEXT_BYTES] = "";
	uint64_t wall_ns;

	if (timebase_wall_ns(timebase, selection->from_tsc, &wall_ns))
		wall_format(wall_ns, wall);
	write_text(report, "bundle", bundle_name);
	write_text(report, "host", manifest->host);
	write_text(report, "kernel", manifest->kernel);
	write_text(report, "source", manifest->source);
	json_string(out, "wall_time", wall);
	json_bool(out, "timed", timebase->timed);
	json_bool(out, "per_thread", manifest->per_thread);
	json_bool(out, "traces_user", manifest->traces_user);
	json_bool(out, "traces_kernel", manifest->traces_kernel);
	json_bool(out, "picks_threads", selection_picks_threads(selection));
	json_number(out, "from_ns", timebase_ns(timebase, selection->from_tsc));
	json_number(out, "to_ns", timebase_ns(timebase, selection->to_tsc));
	json_number(out, "instructions", (int64_t)report->insns);
}

static void write_mark(const struct report *report, const struct mark *mark)
{
	Output *out = report->out;

	json_open(out, NULL, '{');
	write_text(report, "text", mark->text);
	json_bool(out, "signal", mark->is_signal);
	json_number(out, "time_ns", timebase_ns(&report->trace->timebase, mark->tsc));
	if (mark->thread) {
		json_string(out, "comm", caption_of_thread(report->captions, mark->thread, mark->tsc)->text);
		json_number(out, "tid", thread_identity(mark->thread, mark->tsc)->tid);
	}
	json_close(out, '}');
}

static void write_marks(const struct report *report)
{
	g_autoptr(GArray) marks = marks_find(report->trace, report->job->selection);

	json_number(report->out, "mark_count", marks->len);
	json_open(report->out, "marks", '[');
	for (size_t i = marks->len - MIN(marks->len, MAX_MARKS); i < marks->len; i++)
		write_mark(report, &g_array_index(marks, struct mark, i));
	json_close(report->out, ']');
}

/* Callers first, each as [depth, name, self, kernel]. A name is a text at first, and later the index of that
 * row. */
static void write_flames(const struct report *report, const struct flame *caller, int depth,
			 GHashTable *rows_by_name, size_t *rows)
{
	const struct timebase *timebase = &report->trace->timebase;
	Output *out = report->out;

	for (const struct flame *flame = caller->callees; flame; flame = flame->next) {
		void *row;

		json_open(out, NULL, '[');
		json_number(out, NULL, depth);
		if (g_hash_table_lookup_extended(rows_by_name, flame->name, NULL, &row)) {
			json_number(out, NULL, GPOINTER_TO_UINT(row));
		} else {
			json_string(out, NULL, flame->name->text);
			g_hash_table_insert(rows_by_name, (void *)flame->name, GSIZE_TO_POINTER(*rows));
		}
		json_number(out, NULL,
			    (int64_t)(timebase->timed ? timebase_duration_ns(timebase, flame->weight.self)
						      : flame->weight.self));
		json_number(out, NULL, flame->kernel);
		json_close(out, ']');
		++*rows;
		write_flames(report, flame, depth + 1, rows_by_name, rows);
	}
}

static void write_data(const struct report *report, const Occupancy *occupancy, const char *bundle_name)
{
	g_autoptr(GHashTable) rows_by_name = g_hash_table_new(NULL, NULL);
	Output *out = report->out;

	json_row_begin(out);
	write_facts(report, bundle_name);
	write_marks(report);
	occupancy_write(occupancy, report->captions, out);
	slowest_write(report->slowest, &report->trace->timebase, report->captions, out);
	json_open(out, "flames", '[');
	write_flames(report, flames_finish(report->flames).root, 0, rows_by_name, &(size_t){});
	json_close(out, ']');
	json_row_end(out);
}

void report_write(const struct export_job *job, const char *bundle_name)
{
	const Trace *trace = workers_trace(job->workers);
	g_autoptr(Captions) captions = captions_new();
	g_autoptr(Flames) flames = flames_new(captions, MAX_STACKS, !trace->timebase.timed);
	g_autoptr(Occupancy) occupancy = occupancy_new(trace, job->selection);
	g_autoptr(Stretches) stretches = stretches_new(trace, job->selection, occupancy_add, occupancy);
	g_autoptr(GArray) slowest = slowest_new();
	struct report report = { job, trace, job->out, captions, flames, stretches, slowest, 0, false };

	stacks_run(job->workers, job->selection,
		   &(struct stack_pass){ .open = open_call,
					 .close = close_call,
					 .span = take_span,
					 .finish = finish_thread,
					 .context = &report,
					 .look_back = job->look_back });
	stretches_finish(stretches);
	page_write_start(job->out);
	write_data(&report, occupancy, bundle_name);
	page_write_end(job->out);
}
