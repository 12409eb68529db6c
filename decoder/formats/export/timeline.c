/* Lays a scene out as bars on rows. */
#include <inttypes.h>

#include "decoder/formats/export/marks.h"
#include "decoder/formats/export/rows.h"
#include "decoder/formats/export/scene.h"

#define NO_CALL UINT32_MAX

const char *const category_names[] = {
	[CATEGORY_USER] = "user", [CATEGORY_KERNEL] = "kernel", [CATEGORY_SCHEDULE] = "schedule",
	[CATEGORY_WAKE] = "wake", [CATEGORY_GAP] = "gap",	[CATEGORY_TRIGGER] = "trigger",
	[CATEGORY_NOTE] = "note",
};

const char *const detail_names[] = {
	[DETAIL_ID] = "id",
	[DETAIL_INSTRUCTIONS] = "instructions",
	[DETAIL_END] = "end",
	[DETAIL_INFERRED] = "inferred",
	[DETAIL_CONTINUED] = "continued",
	[DETAIL_FOLDED_CALLS] = "folded_calls",
	[DETAIL_PID] = "pid",
	[DETAIL_TID] = "tid",
	[DETAIL_CPU] = "cpu",
	[DETAIL_ADDRESS] = "address",
	[DETAIL_FILE] = "file",
};

struct timeline {
	const struct export_job *job;
	const Trace *trace;
	struct viewer *viewer;
	Captions *captions;
	Rows *rows;
	uint64_t arrows;
};

/* Where a kept call lies in the tree of the kept ones. Calls are named by their indexes. */
struct place {
	uint32_t previous; /* its thread's last call that ended before it began */
	uint32_t first_callee;
	uint32_t caller;
	uint32_t depth;
	uint64_t folded_calls; /* within it, and within no callee that is kept */
};

static void add_number(struct bar *bar, enum detail_key key, uint64_t number)
{
	bar->details[bar->detail_count++] = (struct detail){ key, NULL, number };
}

static void add_text(struct bar *bar, enum detail_key key, const char *text)
{
	bar->details[bar->detail_count++] = (struct detail){ key, text, 0 };
}

/* `last` is the thread's call that ended just before this one: its last callee, if it has any. */
static void place_call(const struct kept_call *calls, struct place *places, uint32_t index, uint32_t last)
{
	const struct kept_call *call = &calls[index];
	struct place *place = &places[index];

	*place = (struct place){ last, NO_CALL, NO_CALL, 0, call->ordinal - call->first };
	while (place->previous != NO_CALL && calls[place->previous].ordinal >= call->first) {
		uint32_t callee = place->first_callee = place->previous;

		place->folded_calls -= calls[callee].ordinal - calls[callee].first + 1;
		place->previous = places[callee].previous;
		places[callee].caller = index;
	}
}

static struct place *place_calls(const struct kept_call *calls, uint32_t count)
{
	g_autoptr(GHashTable) last_of_thread = g_hash_table_new(NULL, NULL);
	struct place *places = g_new(struct place, count);

	for (uint32_t i = 0; i < count; i++) {
		/* Stored plus one, so that none reads as NO_CALL. */
		place_call(calls, places, i,
			   GPOINTER_TO_UINT(g_hash_table_lookup(last_of_thread, calls[i].thread)) - 1);
		g_hash_table_insert(last_of_thread, (void *)calls[i].thread, GUINT_TO_POINTER(i + 1));
	}
	for (uint32_t i = count; i-- > 0;)
		places[i].depth = places[i].caller == NO_CALL ? 0 : places[places[i].caller].depth + 1;
	return places;
}

static void begin_call(struct timeline *timeline, const struct kept_call *call, const struct place *place)
{
	struct detail details[DETAIL_KEYS];
	struct bar bar = { row_of_calls(timeline->rows, call->thread, place->depth), call->time, call->name,
			   call->kernel ? CATEGORY_KERNEL : CATEGORY_USER, .details = details };
	char id[ID_TEXT_BYTES];

	id_format(&call->id, id);
	add_text(&bar, DETAIL_ID, id);
	add_number(&bar, DETAIL_INSTRUCTIONS, call->insns);
	if (call->end != END_RETURN)
		add_text(&bar, DETAIL_END, frame_end_name(call->end));
	if (call->inferred)
		add_number(&bar, DETAIL_INFERRED, 1);
	if (call->continued)
		add_number(&bar, DETAIL_CONTINUED, 1);
	if (place->folded_calls)
		add_number(&bar, DETAIL_FOLDED_CALLS, place->folded_calls);
	timeline->viewer->begin(timeline->viewer, &bar);
}

/* Begins a call without callees, after those of its callers that begin with it. */
static void begin_calls(struct timeline *timeline, const struct kept_call *calls, const struct place *places,
			uint32_t leaf)
{
	uint32_t at = leaf;

	while (places[at].caller != NO_CALL && places[places[at].caller].first_callee == at)
		at = places[at].caller;
	for (; at != NO_CALL; at = places[at].first_callee)
		begin_call(timeline, &calls[at], &places[at]);
}

static void show_calls(struct timeline *timeline, const GArray *list)
{
	const struct kept_call *calls = (const struct kept_call *)list->data;
	g_autofree struct place *places = place_calls(calls, list->len);

	for (uint32_t i = 0; i < list->len && !output_failed(timeline->job->out); i++) {
		if (places[i].first_callee == NO_CALL)
			begin_calls(timeline, calls, places, i);
		timeline->viewer->end(timeline->viewer,
				      row_of_calls(timeline->rows, calls[i].thread, places[i].depth),
				      calls[i].time.end_ns);
	}
}

static void add_thread(struct bar *bar, const struct thread *thread, uint64_t tsc)
{
	if (!thread)
		return;
	add_number(bar, DETAIL_PID, thread->process->pid);
	add_number(bar, DETAIL_TID, thread_identity(thread, tsc)->tid);
}

static const struct caption *thread_title(const struct timeline *timeline, const char *lead,
					  const struct thread *thread, uint64_t tsc)
{
	const struct identity *identity = thread_identity(thread, tsc);

	return caption_printf(timeline->captions, "%s%s %d", lead, *identity->comm ? identity->comm : "tid",
			      identity->tid);
}

static void show_turn(struct timeline *timeline, const struct stretch *turn)
{
	uint64_t end_tsc = timebase_tsc(&timeline->trace->timebase, turn->time.end_ns);
	struct detail details[DETAIL_KEYS];
	struct bar bar = { row_of_lane(timeline->rows, turn->lane, ""), turn->time,
			   thread_title(timeline, "", turn->thread, end_tsc), CATEGORY_SCHEDULE,
			   .details = details };

	add_thread(&bar, turn->thread, end_tsc);
	timeline->viewer->whole(timeline->viewer, &bar);
}

static void show_gap(struct timeline *timeline, const struct stretch *gap)
{
	bool owned = gap->thread && !gap->thread->idle;
	struct detail details[DETAIL_KEYS];
	struct bar bar = { owned ? row_of_thread(timeline->rows, gap->thread, "gaps")
				 : row_of_lane(timeline->rows, gap->lane, "gaps"),
			   gap->time,
			   caption_printf(timeline->captions, "gap: %s", gap_cause_name(gap->cause)),
			   CATEGORY_GAP, .details = details };
	char address[sizeof("0x") + 16];

	g_snprintf(address, sizeof(address), "0x%" PRIx64, gap->ip);
	if (!timeline->trace->manifest->per_thread)
		add_number(&bar, DETAIL_CPU, gap->lane);
	if (gap->ip)
		add_text(&bar, DETAIL_ADDRESS, address);
	if (gap->image)
		add_text(&bar, DETAIL_FILE,
			 caption_of(timeline->captions, gap->image->name ?: gap->image->path)->text);
	timeline->viewer->whole(timeline->viewer, &bar);
}

/* Among the waker's calls, where the stack above it says why; or on the CPU that took the interrupt. */
static uint64_t show_wake(struct timeline *timeline, const struct absence *absence)
{
	uint64_t tsc = timebase_tsc(&timeline->trace->timebase, absence->wake.ns);
	struct bar bar = { absence->wake.waker
				   ? row_of_calls(timeline->rows, absence->wake.waker, 0)
				   : row_of_lane(timeline->rows, absence->wake.lane, "interrupts"),
			   { absence->wake.ns, absence->wake.ns },
			   thread_title(timeline, "wake ", absence->thread, tsc),
			   CATEGORY_WAKE,
			   .is_moment = true,
			   .arrow_out = ++timeline->arrows };

	timeline->viewer->whole(timeline->viewer, &bar);
	return bar.arrow_out;
}

static void show_state(struct timeline *timeline, const struct thread *thread, const char *state,
		       struct interval time, uint64_t arrow)
{
	timeline->viewer->whole(timeline->viewer,
				&(struct bar){ row_of_thread(timeline->rows, thread, "waits"), time,
					       caption_of(timeline->captions, state), CATEGORY_SCHEDULE,
					       .arrow_in = arrow });
}

static void show_absence(struct timeline *timeline, const struct absence *absence)
{
	static const char *const states[] = {
		[ABSENCE_UNEXPLAINED] = "off CPU",
		[ABSENCE_PREEMPTED] = "runnable",
		[ABSENCE_WOKEN] = "runnable",
		[ABSENCE_BLOCKED] = "blocked",
	};
	bool woken = absence->kind == ABSENCE_WOKEN;
	struct interval rest = absence->time;

	if (woken && absence->wake.ns > rest.start_ns) {
		show_state(timeline, absence->thread, "blocked",
			   (struct interval){ rest.start_ns, absence->wake.ns }, 0);
		rest.start_ns = absence->wake.ns;
	}
	show_state(timeline, absence->thread, states[absence->kind], rest,
		   woken ? show_wake(timeline, absence) : 0);
}

static struct bar moment(struct timeline *timeline, const char *row, uint64_t tsc, const char *text,
			 enum category category)
{
	int64_t ns = timeline->trace->timebase.timed ? timebase_ns(&timeline->trace->timebase, tsc) : 0;

	return (struct bar){ row_of_machine(timeline->rows, row),
			     { ns, ns },
			     caption_of(timeline->captions, text),
			     category,
			     .is_moment = true };
}

static void show_marks(struct timeline *timeline)
{
	g_autoptr(GArray) marks = marks_find(timeline->trace, timeline->job->selection);
	struct detail details[DETAIL_KEYS];

	for (size_t i = 0; i < marks->len; i++) {
		const struct mark *mark = &g_array_index(marks, struct mark, i);
		struct bar bar = moment(timeline, "Triggers", mark->tsc, mark->text, CATEGORY_TRIGGER);

		bar.details = details;
		add_thread(&bar, mark->thread, mark->tsc);
		timeline->viewer->whole(timeline->viewer, &bar);
	}
}

static void note_folded(const struct timeline *timeline, const struct shortlist *list, const char *what)
{
	char floor[DURATION_TEXT_BYTES];

	if (list->kept < list->offered)
		export_note(timeline->job, "folded %" PRIu64 " of %" PRIu64 " %s: those shorter than %s",
			    list->offered - list->kept, list->offered, what,
			    duration_format(list->floor_ns, floor));
}

/* They go into the file too, for whoever is handed only that. */
static void show_notes(struct timeline *timeline, const struct scene *scene)
{
	const struct export_job *job = timeline->job;

	if (!timeline->trace->timebase.timed)
		export_note(job, "this trace has no time: each of a thread's instructions is shown as 1 ns");
	note_folded(timeline, &scene->calls, "calls");
	note_folded(timeline, &scene->turns, "turns on CPUs");
	note_folded(timeline, &scene->absences, "waits and their arrows");
	note_folded(timeline, &scene->gaps, "gaps");
	for (size_t i = 0; i < job->notes->len; i++) {
		struct bar bar = moment(timeline, "Notes", job->selection->from_tsc, job->notes->pdata[i],
					CATEGORY_NOTE);

		timeline->viewer->whole(timeline->viewer, &bar);
	}
	if (scene->calls.floor_ns > job->min_duration_ns)
		export_note(job, "to see shorter calls, select less with --last, --from and --to or --tid, "
				 "or raise --max-slices");
}

void timeline_show(const struct export_job *job, struct viewer *viewer)
{
	const Trace *trace = workers_trace(job->workers);
	g_autoptr(Captions) captions = captions_new();
	__attribute__((cleanup(scene_clear))) struct scene scene = scene_read(job, captions);
	g_autoptr(Rows) rows = rows_new(trace, job->selection->to_tsc, captions, viewer);
	struct timeline timeline = { job, trace, viewer, captions, rows, 0 };

	show_notes(&timeline, &scene);
	show_marks(&timeline);
	for (size_t i = 0; i < scene.turns.items->len; i++)
		show_turn(&timeline, &g_array_index(scene.turns.items, struct stretch, i));
	show_calls(&timeline, scene.calls.items);
	for (size_t i = 0; i < scene.absences.items->len; i++)
		show_absence(&timeline, &g_array_index(scene.absences.items, struct absence, i));
	for (size_t i = 0; i < scene.gaps.items->len; i++)
		show_gap(&timeline, &g_array_index(scene.gaps.items, struct stretch, i));
}
