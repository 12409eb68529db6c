#include "decoder/formats/report/slowest.h"

#include "decoder/formats/json.h"

/* Of user code, and as many of the kernel. */
#define MAX_FUNCTIONS 1000

struct longest {
	struct frame frame;
	const struct thread *thread;
	const struct caption *name;
};

/* By frame_index(). */
struct tally {
	uint64_t calls, sum_ticks, longest_ticks;
	struct longest *longest;
};

static void tally_clear(void *tally)
{
	g_free(((struct tally *)tally)->longest);
}

GArray *slowest_new(void)
{
	GArray *slowest = g_array_new(FALSE, TRUE, sizeof(struct tally));

	g_array_set_clear_func(slowest, tally_clear);
	return slowest;
}

void slowest_add(GArray *slowest, Captions *captions, const struct stack *stack, const struct frame *frame)
{
	if (!frame_is_whole(frame))
		return;
	if (frame_index(frame) >= slowest->len)
		g_array_set_size(slowest, frame_index(frame) + 1);

	struct tally *tally = &g_array_index(slowest, struct tally, frame_index(frame));
	uint64_t ticks = frame->end_tsc - frame->start_tsc;

	tally->calls++;
	tally->sum_ticks += ticks;
	if (ticks <= tally->longest_ticks)
		return;
	tally->longest_ticks = ticks;
	tally->longest = tally->longest ?: g_new(struct longest, 1);
	*tally->longest = (struct longest){ *frame, stack->thread, caption_of_frame(captions, frame) };
}

static int tally_compare(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	if (a->longest_ticks != b->longest_ticks || !a->longest)
		return (a->longest_ticks < b->longest_ticks) - (a->longest_ticks > b->longest_ticks);

	const struct frame *x = &a->longest->frame, *y = &b->longest->frame;

	return x->function && y->function ? function_compare(x->function, y->function)
					  : (int)x->kind - (int)y->kind;
}

static void write_tally(const struct tally *tally, const struct timebase *timebase, Captions *captions,
			Output *out)
{
	const struct frame *frame = &tally->longest->frame;
	const struct thread *thread = tally->longest->thread;
	int64_t start_ns = timebase_ns(timebase, frame->start_tsc);
	uint64_t others_ticks = (tally->sum_ticks - tally->longest_ticks) / MAX(tally->calls - 1, 1);
	char id[ID_TEXT_BYTES];

	id_format(&frame->id, id);
	json_open(out, NULL, '{');
	json_string(out, "function", tally->longest->name->text);
	json_bool(out, "kernel", frame->kernel);
	json_string(out, "id", id);
	json_string(out, "comm", caption_of_thread(captions, thread, frame->start_tsc)->text);
	json_number(out, "tid", thread_identity(thread, frame->start_tsc)->tid);
	json_number(out, "start_ns", start_ns);
	json_number(out, "duration_ns", timebase_ns(timebase, frame->end_tsc) - start_ns);
	json_number(out, "on_cpu_ns", (int64_t)timebase_duration_ns(timebase, frame->total_ticks));
	json_number(out, "calls", (int64_t)tally->calls);
	json_number(out, "others_ns", (int64_t)timebase_duration_ns(timebase, others_ticks));
	json_close(out, '}');
}

void slowest_write(GArray *slowest, const struct timebase *timebase, Captions *captions, Output *out)
{
	size_t written[2] = {};

	g_array_sort(slowest, tally_compare);
	json_open(out, "slowest", '[');
	for (size_t i = 0; i < slowest->len; i++) {
		const struct tally *tally = &g_array_index(slowest, struct tally, i);

		if (tally->longest && written[tally->longest->frame.kernel]++ < MAX_FUNCTIONS)
			write_tally(tally, timebase, captions, out);
	}
	json_close(out, ']');
}
