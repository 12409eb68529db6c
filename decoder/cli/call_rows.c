/* A row of text is much like the one before, so most of it is copied and not formatted. */
#include "decoder/cli/call_rows.h"

#include "bundle/decimal.h"
#include "decoder/cli/fields.h"
#include "decoder/cli/labels.h"

#define MAX_INDENT_LEVELS 48
#define ID_WIDTH 18
#define DURATION_WIDTH 10
#define INSNS_WIDTH 13
/* More than all that comes before the name. */
#define COLUMNS_MAX_BYTES 320
#define NOTES_MAX_BYTES 64

#define HEAD_BYTES 48
#define QUAD_BYTES 4
#define QUAD_NUMBERS 10000
#define SHORT_DURATION_NS 4096
#define SHORT_DURATION_BYTES 8

/* The id and the start of an earlier row. It serves those that differ only in the last digits of both. */
struct head {
	char text[HEAD_BYTES];
	size_t size, id_bytes;
	struct id id; /* with the first ordinal that it serves */
	uint64_t ordinals; /* how many; 0 if it serves none */
	int64_t first_ns;
};

struct CallRows {
	struct invocation *invocation;
	Labels *labels;
	const struct thread *last_thread;
	struct head head;
	/* The end of the column, by whether the duration is interpolated. */
	char short_durations[SHORT_DURATION_NS][2][SHORT_DURATION_BYTES];
	/* Numbers of up to four digits, after zeros and after spaces. */
	char quads[QUAD_NUMBERS][QUAD_BYTES], aligned_quads[QUAD_NUMBERS][QUAD_BYTES];
};

/* Returns the end. */
static char *put_duration(char *at, uint64_t ns, bool interpolated)
{
	char text[DURATION_TEXT_BYTES];
	size_t length = duration_put(ns, text);

	memset(at, ' ', DURATION_WIDTH);
	at += DURATION_WIDTH - MIN(length, DURATION_WIDTH - 2);
	at[-1] = interpolated ? '~' : ' ';
	memcpy(at, text, sizeof(text));
	return at + length;
}

static void fill_tables(CallRows *rows)
{
	char text[DURATION_WIDTH + DURATION_TEXT_BYTES];

	for (size_t ns = 0; ns < SHORT_DURATION_NS; ns++)
		for (int interpolated = 0; interpolated < 2; interpolated++)
			memcpy(rows->short_durations[ns][interpolated],
			       put_duration(text, ns, interpolated) - SHORT_DURATION_BYTES,
			       SHORT_DURATION_BYTES);
	for (size_t number = 0; number < QUAD_NUMBERS; number++) {
		memcpy(rows->quads[number], decimal_put(text, QUAD_NUMBERS + number) - QUAD_BYTES,
		       QUAD_BYTES);
		memset(text, ' ', QUAD_BYTES);
		memcpy(rows->aligned_quads[number], decimal_put(text + QUAD_BYTES, number) - QUAD_BYTES,
		       QUAD_BYTES);
	}
}

CallRows *call_rows_new(struct invocation *invocation)
{
	CallRows *rows = g_new0(CallRows, 1);

	rows->invocation = invocation;
	rows->labels = labels_new(invocation);
	fill_tables(rows);
	return rows;
}

void call_rows_free(CallRows *rows)
{
	if (rows)
		labels_free(rows->labels);
	g_free(rows);
}

bool call_rows_any(const CallRows *rows)
{
	return rows->last_thread;
}

static void json_call(const CallRows *rows, const struct thread *thread, const struct listed_call *call)
{
	struct invocation *invocation = rows->invocation;
	const struct timebase *timebase = &invocation->trace->timebase;
	const struct call_outcome *outcome = &call->outcome;
	Output *out = invocation->out;

	json_row_begin(out);
	json_id(out, &call->id);
	json_number(out, "pid", thread->process->pid);
	json_number(out, "tid", thread_identity(thread, call->start_tsc)->tid);
	json_cpu(invocation, call->id.lane);
	json_key(out, "function");
	labels_write(rows->labels, call->kind, call->function);
	json_key(out, "caller");
	labels_write(rows->labels, call->caller_kind, call->caller);
	json_number(out, "depth", call->depth);
	json_time(invocation, "start_ns", call->start_tsc);
	if (timebase->timed) {
		json_number(out, "duration_ns",
			    timebase_ns(timebase, call->start_tsc + outcome->ticks) -
				    timebase_ns(timebase, call->start_tsc));
		json_number(out, "on_cpu_ns", (int64_t)timebase_duration_ns(timebase, outcome->on_cpu_ticks));
	} else {
		json_string(out, "duration_ns", NULL);
		json_string(out, "on_cpu_ns", NULL);
	}
	json_number(out, "instructions", (int64_t)outcome->insns);
	json_number(out, "self_instructions", (int64_t)outcome->self_insns);
	json_string(out, "end", frame_end_name(outcome->end));
	json_bool(out, "inferred", outcome->inferred);
	json_bool(out, "interpolated", outcome->interpolated);
	json_bool(out, "tail", call->tail);
	json_bool(out, "continued", call->continued);
	json_bool(out, "kernel", call->kernel);
	json_row_end(out);
}

static void text_title(const CallRows *rows, const struct thread *thread, uint64_t tsc)
{
	Output *out = rows->invocation->out;

	output_text(out, rows->last_thread ? "\n" : "");
	text_thread_title(out, thread, tsc);
	output_printf(out, "\n%-*s %-12s%*s%*s  CALL\n", ID_WIDTH, "ID", "START", DURATION_WIDTH, "DURATION",
		      INSNS_WIDTH, "INSTRUCTIONS");
}

/* The output has room, so the text stays in one piece. Returns its end. */
static G_GNUC_NO_INLINE char *put_head_anew(CallRows *rows, struct id id, uint64_t tsc, int64_t start_ns)
{
	const struct timebase *timebase = &rows->invocation->trace->timebase;
	Output *out = rows->invocation->out;
	struct head *head = &rows->head;
	char *start = out->buffer + out->used;

	out->used += head->id_bytes = id_format(&id, start);
	output_spaces(out, ID_WIDTH + 1 - MIN(head->id_bytes, ID_WIDTH));
	text_time(out, timebase, tsc);
	memcpy(head->text, start, HEAD_BYTES);
	head->size = out->buffer + out->used - start;
	head->id = id;
	head->id.ordinal -= id.ordinal % QUAD_NUMBERS;
	head->first_ns = start_ns - start_ns % DECIMAL_GROUP;
	head->ordinals = timebase->timed && start_ns >= 0 && head->id.ordinal && head->size <= HEAD_BYTES
				 ? QUAD_NUMBERS
				 : 0;
	return start + head->size;
}

static inline char *put_head(char *at, CallRows *rows, const struct listed_call *call, int64_t start_ns)
{
	const struct head *head = &rows->head;
	uint64_t ordinal = call->id.ordinal - head->id.ordinal, ns = (uint64_t)start_ns - head->first_ns;
	size_t size = head->size, id_bytes = head->id_bytes;

	if (G_UNLIKELY(ordinal >= head->ordinals || ns >= DECIMAL_GROUP ||
		       !id_same_prefix(&call->id, &head->id)))
		return put_head_anew(rows, call->id, call->start_tsc, start_ns);
	memcpy(at, head->text, HEAD_BYTES);
	memcpy(at + id_bytes - QUAD_BYTES, rows->quads[ordinal], QUAD_BYTES);
	memcpy(at + size - strlen("00000000s"), rows->quads[(uint32_t)ns / QUAD_NUMBERS], QUAD_BYTES);
	memcpy(at + size - strlen("0000s"), rows->quads[(uint32_t)ns % QUAD_NUMBERS], QUAD_BYTES);
	return at + size;
}

static inline char *put_times(char *at, CallRows *rows, const struct timebase *timebase,
			      const struct listed_call *call)
{
	int64_t start_ns = timebase_ns(timebase, call->start_tsc);
	uint64_t ns = timebase_ns(timebase, call->start_tsc + call->outcome.ticks) - start_ns;

	at = put_head(at, rows, call, start_ns);
	if (G_UNLIKELY(!timebase->timed))
		return at + g_snprintf(at, DURATION_WIDTH + 1, "%*s", DURATION_WIDTH, "-");
	if (G_UNLIKELY(ns >= SHORT_DURATION_NS))
		return put_duration(at, ns, call->outcome.interpolated);
	memset(at, ' ', DURATION_WIDTH - SHORT_DURATION_BYTES);
	memcpy(at + DURATION_WIDTH - SHORT_DURATION_BYTES,
	       rows->short_durations[ns][call->outcome.interpolated], SHORT_DURATION_BYTES);
	return at + DURATION_WIDTH;
}

static inline char *put_insns(char *at, const CallRows *rows, uint64_t insns)
{
	if (G_UNLIKELY(insns >= QUAD_NUMBERS)) {
		Output *out = rows->invocation->out;

		output_keep(out, at);
		output_number(out, insns, INSNS_WIDTH);
		return out->buffer + out->used;
	}
	memset(at, ' ', 16);
	memcpy(at + INSNS_WIDTH - QUAD_BYTES, rows->aligned_quads[insns], QUAD_BYTES);
	return at + INSNS_WIDTH;
}

static inline char *put_indent(char *at, uint32_t depth)
{
	/* In two parts, each of which the compiler writes without a slow string instruction. */
	memset(at, ' ', OUTPUT_BLOCK_BYTES);
	memset(at + OUTPUT_BLOCK_BYTES, ' ', MAX_INDENT_LEVELS);
	if (G_LIKELY(depth <= MAX_INDENT_LEVELS))
		return at + 2 + 2 * (size_t)depth;
	return stpcpy(decimal_put(at + 2 + 2 * (size_t)MAX_INDENT_LEVELS, depth), ": ");
}

/* With the end of the line. */
static inline void text_notes(Output *out, const struct listed_call *call)
{
	static const char tail[16] = "  (tail call)";
	static const char *const ends[] = { [END_RETURN] = "",
					    [END_TAIL] = "",
					    [END_UNWIND] = "  (unwound)",
					    [END_GAP] = "  (cut by a gap)",
					    [END_OPEN] = "  (still open)",
					    [END_SUSPENDED] = "  (suspended)" };
	char *at = output_reserve(out, NOTES_MAX_BYTES);

	/* Tail calls are too common for a branch. */
	memcpy(at, tail, sizeof(tail));
	at += call->tail * strlen(tail);
	if (call->continued)
		at = stpcpy(at, "  (continued)");
	if (call->outcome.inferred)
		at = stpcpy(at, "  (inferred)");
	if (call->outcome.end > END_TAIL)
		at = stpcpy(at, ends[call->outcome.end]);
	*at++ = '\n';
	output_keep(out, at);
}

static void text_calls(CallRows *rows, const struct call_group *group)
{
	const struct timebase timebase = rows->invocation->trace->timebase;
	Output *out = rows->invocation->out;

	if (group->thread != rows->last_thread)
		text_title(rows, group->thread, group->last_tsc);
	for (const struct stored_call *stored = group->calls, *end = stored + group->count; stored < end;
	     stored++) {
		struct listed_call call;

		call_store_read(group->store, stored, &call);

		char *at = put_times(output_reserve(out, COLUMNS_MAX_BYTES), rows, &timebase, &call);

		output_keep(out, put_indent(put_insns(at, rows, call.outcome.insns), call.depth));
		labels_write(rows->labels, call.kind, call.function);
		text_notes(out, &call);
	}
}

static void json_calls(const CallRows *rows, const struct call_group *group)
{
	for (size_t i = 0; i < group->count; i++) {
		struct listed_call call;

		call_store_read(group->store, &group->calls[i], &call);
		json_call(rows, group->thread, &call);
	}
}

bool call_rows_print(void *context, const struct call_group *group)
{
	CallRows *rows = context;

	if (rows->invocation->json)
		json_calls(rows, group);
	else
		text_calls(rows, group);
	rows->last_thread = group->thread;
	return !output_failed(rows->invocation->out);
}
