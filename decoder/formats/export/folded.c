/* A line for each stack, as flamegraph.pl, inferno and speedscope read them: "comm;outer;inner 1234". */
#include "decoder/formats/export/export.h"
#include "decoder/formats/export/flames.h"
#include "decoder/threads/stack/stacks.h"

struct printer {
	Output *out;
	const struct timebase *timebase; /* NULL where instructions are counted */
	GString *stack;
	uint64_t sum, printed_sum;
};

/* Rounding the running sum keeps the total exact, however many light stacks there are. */
static void print_line(struct printer *printer, uint64_t self)
{
	uint64_t before = printer->printed_sum;

	printer->sum += self;
	printer->printed_sum =
		printer->timebase ? timebase_duration_ns(printer->timebase, printer->sum) : printer->sum;
	if (printer->printed_sum == before)
		return;
	output_bytes(printer->out, printer->stack->str, printer->stack->len);
	output_text(printer->out, " ");
	output_number(printer->out, printer->printed_sum - before, 0);
	output_text(printer->out, "\n");
}

static void print_callees(struct printer *printer, const struct flame *caller)
{
	GString *stack = printer->stack;

	if (caller->name)
		g_string_append_c(stack, ';');

	size_t start = stack->len;

	for (const struct flame *flame = caller->callees; flame && !output_failed(printer->out);
	     flame = flame->next) {
		g_string_append(g_string_truncate(stack, start), flame->name->text);
		/* The format has no way to quote its separator. */
		for (char *at = stack->str + start; (at = strchr(at, ';'));)
			*at = ':';
		print_line(printer, flame->weight.self);
		print_callees(printer, flame);
	}
}

static void open_call(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	flames_open(pass->context, stack, frame);
}

static void close_call(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	flames_close(pass->context, stack, frame);
}

static void finish_thread(struct stack_pass *pass, struct stack *stack)
{
	flames_finish_thread(pass->context, stack);
}

static void note_losses(const struct export_job *job, const struct flame_graph *graph)
{
	if (graph->folded)
		export_note(job,
			    "folded the lightest stacks, %.2g%% of the weight, into [folded]; --max-slices "
			    "keeps more",
			    100.0 * (double)graph->folded / (double)graph->root->total);
	if (graph->too_deep)
		export_note(job, "frames deeper than %d are listed side by side under [deeper]",
			    FLAMES_MAX_DEPTH);
}

struct error *export_folded(const struct export_job *job)
{
	const struct timebase *timebase = &workers_trace(job->workers)->timebase;
	bool weigh_insns = job->weigh_insns || !timebase->timed;
	g_autoptr(Captions) captions = captions_new();
	g_autoptr(Flames) flames = flames_new(captions, job->max_slices, weigh_insns);
	g_autoptr(GString) stack = g_string_new(NULL);

	stacks_run(job->workers, job->selection,
		   &(struct stack_pass){ .open = open_call,
					 .close = close_call,
					 .finish = finish_thread,
					 .context = flames,
					 .look_back = job->look_back });

	struct flame_graph graph = flames_finish(flames);

	print_callees(&(struct printer){ .out = job->out,
					 .timebase = weigh_insns ? NULL : timebase,
					 .stack = stack },
		      graph.root);
	if (weigh_insns != job->weigh_insns)
		export_note(job, "this trace has no time: the weights are instructions");
	note_losses(job, &graph);
	return NULL;
}
