#include "decoder/formats/export/scene.h"

#include "decoder/threads/stack/stacks.h"

/* The schedule and the gaps take at most these parts of the slices. Calls get the rest. */
#define TURNS_SHARE 8
#define GAPS_SHARE 16
#define ABSENCES_SHARE 16
#define SLICES_PER_ABSENCE 3

struct reading {
	const struct timebase *timebase;
	Captions *captions;
	Stretches *stretches;
	struct scene scene;
};

struct numbering {
	uint64_t ended;
	uint64_t ended_at_root; /* where the callees of an `outer` frame begin */
};

static void open_call(struct stack_pass *, struct stack *stack, struct frame *frame)
{
	struct numbering *numbering = stack->user = stack->user ?: g_new0(struct numbering, 1);

	if (frame->root)
		numbering->ended_at_root = numbering->ended;
	frame->user.number = frame->outer ? numbering->ended_at_root : numbering->ended;
}

static struct interval call_time(const struct timebase *timebase, const struct stack *stack,
				 const struct frame *frame)
{
	if (!timebase->timed)
		return (struct interval){ (int64_t)(stack->insns - frame->total_insns),
					  (int64_t)stack->insns };
	return (struct interval){ timebase_ns(timebase, frame->start_tsc),
				  timebase_ns(timebase, frame->end_tsc) };
}

static void close_call(struct stack_pass *pass, struct stack *stack, struct frame *frame)
{
	struct reading *reading = pass->context;
	struct interval time = call_time(reading->timebase, stack, frame);
	uint64_t ordinal = ((struct numbering *)stack->user)->ended++;

	if (shortlist_offer(&reading->scene.calls, time))
		shortlist_add(
			&reading->scene.calls,
			&(struct kept_call){ time, stack->thread, caption_of_frame(reading->captions, frame),
					     frame->id, frame->total_insns, frame->user.number, ordinal,
					     frame->end, frame->kernel, frame->inferred, frame->continued });
}

static void finish_thread(struct stack_pass *, struct stack *stack)
{
	g_free(stack->user);
}

static void take_stretch(void *context, const struct stretch *stretch)
{
	struct scene *scene = context;
	struct shortlist *list = stretch->cause ? &scene->gaps : &scene->turns;

	if ((stretch->cause || !stretch->thread->idle) && shortlist_offer(list, stretch->time))
		shortlist_add(list, stretch);
}

static void take_span(struct stack_pass *pass, struct stack *stack, const struct merged_span *merged)
{
	struct reading *reading = pass->context;
	const struct span *span = merged->span;
	int64_t insns = stack ? (int64_t)stack->insns : 0;

	if (reading->timebase->timed)
		stretches_add(reading->stretches, merged);
	else if (span->event == EVENT_GAP)
		take_stretch(&reading->scene, &(struct stretch){ { insns, insns },
								 span->thread,
								 0,
								 merged->batch->flow.unit.lane,
								 span->cause,
								 span->ip,
								 span->image });
}

static struct scene scene_new(const struct export_job *job)
{
	return (struct scene){
		.calls = shortlist_new(sizeof(struct kept_call), job->max_slices, job->min_duration_ns),
		.turns = shortlist_new(sizeof(struct stretch), job->max_slices / TURNS_SHARE, 0),
		.gaps = shortlist_new(sizeof(struct stretch), job->max_slices / GAPS_SHARE, 0),
		.absences = shortlist_new(sizeof(struct absence), job->max_slices / ABSENCES_SHARE, 0),
	};
}

static void scene_close(struct scene *scene)
{
	shortlist_close(&scene->turns, scene->turns.limit);
	shortlist_close(&scene->gaps, scene->gaps.limit);
	shortlist_close(&scene->absences, scene->absences.limit);
	shortlist_close(&scene->calls, scene->calls.limit - scene->turns.kept - scene->gaps.kept -
					       SLICES_PER_ABSENCE * scene->absences.kept);
}

struct scene scene_read(const struct export_job *job, Captions *captions)
{
	const Trace *trace = workers_trace(job->workers);
	struct reading reading = { &trace->timebase, captions, NULL, scene_new(job) };
	g_autoptr(Stretches) stretches = reading.stretches =
		stretches_new(trace, job->selection, take_stretch, &reading.scene);
	struct stack_pass pass = { .open = open_call,
				   .close = close_call,
				   .span = take_span,
				   .finish = finish_thread,
				   .context = &reading,
				   .look_back = job->look_back };

	stacks_run(job->workers, job->selection, &pass);
	stretches_finish(stretches);
	if (trace->timebase.timed)
		absences_find(trace, job->selection, &reading.scene.absences);
	scene_close(&reading.scene);
	return reading.scene;
}

void scene_clear(struct scene *scene)
{
	shortlist_clear(&scene->calls);
	shortlist_clear(&scene->turns);
	shortlist_clear(&scene->gaps);
	shortlist_clear(&scene->absences);
}
