#include "decoder/analysis/why.h"

#include "bundle/search.h"

#define SAMPLE_CALLS 400
/* What has less than one part in this many of the extra time is not worth a line. */
#define NEGLIGIBLE 10

struct search {
	struct id id;
	Why *why;
};

static void match_frame(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct search *search = pass->context;

	if (!frame->inferred && !frame->continued && id_equal(&frame->id, &search->id) &&
	    !search->why->name) {
		search->why->call = (struct timed_call){ .id = frame->id,
							 .thread = stack->thread,
							 .function = frame->function,
							 .start_tsc = frame->start_tsc };
		search->why->name = frame_name(frame);
		pass->stop = true;
	}
}

/* A call through the PLT or a thunk opens its frame later than its id, and the thread may wait in between. */
static struct error *find_call(Workers *workers, const struct id *id, Why *why)
{
	const Trace *trace = workers_trace(workers);
	struct id_target target;
	struct error *err = id_resolve(trace, id, &target);
	char text[ID_TEXT_BYTES];

	if (err)
		return err;

	struct search search = { .id = *id, .why = why };
	struct stack_pass pass = { .open = match_frame, .context = &search };
	struct selection selection = {
		.from_tsc = just_before(target.tsc),
		.to_tsc = MIN(trace->manifest->end_tsc,
			      target.tsc + timebase_ticks(&trace->timebase, 1000000000)),
		.thread = target.thread,
	};

	if (target.thread)
		stacks_run(workers, &selection, &pass);
	if (why->name)
		return NULL;
	id_format(id, text);
	return error_remedy(
		error_new("no call starts at %s", text),
		"take an id from `flightpt latency`, or one that `flightpt calls` does not mark as inferred");
}

/* The calls whose ids have the least hashes: a fair sample, and the same in every run. */
struct sample {
	const struct id *left_out;
	GArray *calls; /* struct timed_call */
	uint64_t greatest_hash;
	uint64_t others;
};

static uint64_t call_hash(const struct timed_call *call)
{
	uint64_t hash =
		(call->id.ordinal ^ call->id.unit << 24 ^ (uint64_t)call->id.lane << 50) * 0x9e3779b97f4a7c15;

	return (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
}

static int hash_compare(const void *a, const void *b)
{
	return COMPARE(call_hash(a), call_hash(b));
}

static void sample_trim(struct sample *sample)
{
	if (sample->calls->len <= SAMPLE_CALLS)
		return;
	g_array_sort(sample->calls, hash_compare);
	sample->greatest_hash = call_hash(&g_array_index(sample->calls, struct timed_call, SAMPLE_CALLS));
	g_array_set_size(sample->calls, SAMPLE_CALLS);
}

static void sample_offer(void *context, const struct timed_call *call)
{
	struct sample *sample = context;

	if (id_equal(&call->id, sample->left_out))
		return;
	sample->others++;
	if (call_hash(call) <= sample->greatest_hash)
		g_array_append_vals(sample->calls, call, 1);
	if (sample->calls->len == 2 * SAMPLE_CALLS)
		sample_trim(sample);
}

/* Returns struct example. The slowest tenth may be slow for the same reason, and says nothing of the usual.
 */
static GArray *choose_examples(Workers *workers, const struct selection *selection, Why *why)
{
	g_autoptr(GPtrArray) functions = g_ptr_array_new();
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct timed_call));
	struct sample sample = { &why->call.id, calls, UINT64_MAX, 0 };
	struct latency_query query = { .functions = functions, .visit = sample_offer, .context = &sample };
	GArray *examples = g_array_new(FALSE, FALSE, sizeof(struct example));

	g_ptr_array_add(functions, (void *)why->call.function);
	latency_free(latency_measure(workers, selection, &query));
	sample_trim(&sample);
	g_array_sort(calls, timed_call_compare);
	why->other_calls = sample.others;
	for (size_t i = calls->len / 10; i < calls->len; i++) {
		bool is_middle = i >= calls->len / 4 && i < calls->len - calls->len / 4;
		struct example example = { g_array_index(calls, struct timed_call, i),
					   is_middle ? SIDE_TYPICAL : SIDE_NEITHER };

		g_array_append_val(examples, example);
	}
	return examples;
}

/* Unless told which, takes the calls of the same process: a library function does other work elsewhere. */
static void study_typical(Workers *workers, const struct selection *selection, Why *why)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) examples = NULL;
	struct selection own = *selection;

	if (!selection_picks_threads(selection)) {
		own.pids = g_array_append_val(pids, why->call.thread->process->pid);
		examples = choose_examples(workers, &own, why);
		why->same_process = examples->len;
	}
	if (!why->same_process) {
		g_clear_pointer(&examples, g_array_unref);
		examples = choose_examples(workers, selection, why);
	}
	study_examples(workers, examples, &why->study);
}

static uint64_t typical_of(const Why *why, uint64_t sum)
{
	return sum / MAX(why->study.calls[SIDE_TYPICAL], 1);
}

static int64_t extra_ns(const struct suspect *suspect)
{
	return (int64_t)(suspect->ns - suspect->typical_ns);
}

static int suspect_compare(const void *a, const void *b)
{
	return COMPARE(extra_ns(b), extra_ns(a));
}

static void add_suspects(Why *why, struct suspect suspect, int64_t least_ns)
{
	g_autoptr(GArray) inner = g_array_new(FALSE, FALSE, sizeof(struct suspect));

	for (uint32_t i = suspect.callee->first_callee; i && suspect.depth < MAX_SUSPECT_DEPTH;) {
		const struct callee *callee = callees_at(why->study.callees, i);
		struct suspect next = {
			.callee = callee,
			.depth = suspect.depth + 1,
			.ns = callee->costs[SIDE_OWN].wall_ns,
			.typical_ns = typical_of(why, callee->costs[SIDE_TYPICAL].wall_ns),
			.calls = callee->costs[SIDE_OWN].calls,
			.typical_calls = (double)callee->costs[SIDE_TYPICAL].calls /
					 (double)MAX(why->study.calls[SIDE_TYPICAL], 1),
		};

		/* A thread is in the latter whenever it has no CPU. */
		if (extra_ns(&next) >= least_ns && strcmp(callee->name, "__switch_to_asm") != 0)
			g_array_append_val(inner, next);
		i = callee->next_sibling;
	}
	g_array_sort(inner, suspect_compare);
	suspect.passes_on =
		inner->len == 1 &&
		extra_ns(&suspect) - extra_ns(&g_array_index(inner, struct suspect, 0)) < least_ns;
	g_array_append_val(why->suspects, suspect);
	for (size_t i = 0; i < MIN(inner->len, NEGLIGIBLE); i++)
		add_suspects(why, g_array_index(inner, struct suspect, i), least_ns);
}

static void compare_parts(Why *why)
{
	const struct study *study = &why->study;
	int64_t most_ns = INT64_MIN;

	why->call.parts = study->parts[SIDE_OWN];
	why->call.duration_ns = time_parts_sum(&why->call.parts);
	why->insns = study->insns[SIDE_OWN];
	why->end = study->end;
	why->usual_calls = study->calls[SIDE_TYPICAL] + study->calls[SIDE_NEITHER];
	why->typical_insns = typical_of(why, study->insns[SIDE_TYPICAL]);
	for (enum time_part part = 0; part < TIME_PARTS; part++) {
		why->typical.ns[part] = typical_of(why, study->parts[SIDE_TYPICAL].ns[part]);
		if ((int64_t)(why->call.parts.ns[part] - why->typical.ns[part]) > most_ns) {
			most_ns = (int64_t)(why->call.parts.ns[part] - why->typical.ns[part]);
			why->cause = part;
		}
	}
}

static void find_causes(Workers *workers, uint64_t look_back, Why *why)
{
	struct suspect root = { .callee = callees_at(why->study.callees, CALLEES_ROOT),
				.ns = why->call.duration_ns,
				.typical_ns = time_parts_sum(&why->typical),
				.calls = 1,
				.typical_calls = why->usual_calls > 0 };
	/* A call that is hardly slower than typical has no extra time to divide. */
	int64_t least_ns = MAX(extra_ns(&root), (int64_t)root.ns / 2) / NEGLIGIBLE + 1;

	why->least_ns = least_ns;
	add_suspects(why, root, least_ns);
	why->blames = blame_waits(workers, &why->study.account,
				  timebase_ticks(&workers_trace(workers)->timebase, least_ns), look_back);
}

struct error *why_explain(Workers *workers, const struct selection *selection, const struct id *id,
			  uint64_t look_back, Why **out)
{
	g_autoptr(Why) why = g_new0(Why, 1);
	struct error *err = find_call(workers, id, why);

	if (err)
		return err;
	why->study.callees = callees_new(workers_trace(workers));
	why->study.turns = turns_new();
	why->suspects = g_array_new(FALSE, FALSE, sizeof(struct suspect));
	if (why->call.function)
		study_typical(workers, selection, why);
	study_call(workers, &why->call, &why->study);
	compare_parts(why);
	find_causes(workers, look_back, why);
	*out = g_steal_pointer(&why);
	return NULL;
}

void why_free(Why *why)
{
	if (!why)
		return;
	g_clear_pointer(&why->blames, g_array_unref);
	g_clear_pointer(&why->suspects, g_array_unref);
	turns_free(why->study.turns);
	callees_free(why->study.callees);
	g_free(why);
}
