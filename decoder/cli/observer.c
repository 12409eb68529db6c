#include "decoder/cli/observer.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "bundle/text.h"
#include "decoder/cli/fields.h"

#define PROGRESS_DELAY_US 700000
#define PROGRESS_PERIOD_US 200000
#define MAX_NAMED_FILES 5

struct observer {
	const struct invocation *invocation;
	GHashTable *seen_units;
	uint64_t gaps[GAP_CAUSES];
	GHashTable *bad_images; /* whose code was missing or wrong */
	int64_t next_progress_us;
	bool on_terminal, progress_shown;
};

Observer *observer_new(const struct invocation *invocation)
{
	Observer *observer = g_new(Observer, 1);

	*observer = (Observer){
		.invocation = invocation,
		.seen_units = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.bad_images = g_hash_table_new(NULL, NULL),
		.next_progress_us = g_get_monotonic_time() + PROGRESS_DELAY_US,
		.on_terminal = isatty(STDERR_FILENO),
	};
	return observer;
}

static void erase_progress(Observer *observer)
{
	if (observer->progress_shown)
		fputs("\r\033[K", stderr);
	observer->progress_shown = false;
}

void observer_free(Observer *observer)
{
	if (!observer)
		return;
	erase_progress(observer);
	g_hash_table_unref(observer->seen_units);
	g_hash_table_unref(observer->bad_images);
	g_free(observer);
}

/* The cursor goes back to the start of a short text, so that rows on the same terminal overwrite it. */
static void show_progress(Observer *observer, uint64_t tsc)
{
	const struct selection *selection = &observer->invocation->selection;
	int64_t now_us = g_get_monotonic_time();
	uint64_t done = CLAMP(tsc, selection->from_tsc, selection->to_tsc) - selection->from_tsc;

	if (now_us < observer->next_progress_us)
		return;
	fprintf(stderr, "\r%3.0f%%\r",
		100.0 * (double)done / ((double)(selection->to_tsc - selection->from_tsc) + 1));
	observer->next_progress_us = now_us + PROGRESS_PERIOD_US;
	observer->progress_shown = true;
}

static bool is_selected_gap(const struct selection *selection, const struct flow *flow,
			    const struct span *span)
{
	return selection_counts_gap(selection, flow, span) && span->end_tsc >= selection->from_tsc &&
	       span->start_tsc <= selection->to_tsc &&
	       selection_has_thread_at(selection, span->thread, span->start_tsc);
}

static bool is_first_sight(Observer *observer, const struct unit *unit)
{
	return g_hash_table_add(observer->seen_units,
				g_strdup_printf("%x %zx %zx %" PRIx64, unit->lane, unit->first_chunk,
						unit->chunks, unit->from_tsc));
}

void observer_observe(void *context, const struct flow *flow)
{
	Observer *observer = context;
	bool counted = false;

	if (observer->on_terminal)
		show_progress(observer, flow->unit.from_tsc);
	for (const struct span *span = flow->spans; span < flow->spans + flow->span_count; span++) {
		if (!is_selected_gap(&observer->invocation->selection, flow, span))
			continue;
		if (!counted && !is_first_sight(observer, &flow->unit))
			return;
		counted = true;
		observer->gaps[span->cause]++;
		if (span->image && span->cause != GAP_PROBE)
			g_hash_table_add(observer->bad_images, (void *)span->image);
	}
}

static void say(const char *lead, const char *text)
{
	g_autofree char *printable = text_printable(text);

	fprintf(stderr, "%s%s\n", lead, printable);
}

static void summarise_images(GHashTable *images)
{
	g_autoptr(GList) keys = g_hash_table_get_keys(images);
	GList *lines = NULL;
	unsigned int count = 0;

	for (GList *key = keys; key; key = key->next)
		lines = g_list_prepend(lines, image_describe(key->data));
	lines = g_list_sort(lines, (GCompareFunc)strcmp);
	for (GList *line = lines; line; line = line->next)
		if (count++ < MAX_NAMED_FILES)
			say("  in ", line->data);
	if (count > MAX_NAMED_FILES)
		fprintf(stderr, "  and in %u more: `flightpt info --coverage` lists them\n",
			count - MAX_NAMED_FILES);
	g_list_free_full(lines, g_free);
}

void observer_summarise(Observer *observer)
{
	g_autoptr(GString) gaps = g_string_new(NULL);

	erase_progress(observer);
	for (int cause = 0; cause < GAP_CAUSES; cause++)
		if (observer->gaps[cause])
			g_string_append_printf(gaps, "%s%" PRIu64 " %s", gaps->len ? ", " : "",
					       observer->gaps[cause], gap_cause_name(cause));
	if (gaps->len)
		say("flightpt: gaps: ", gaps->str);
	summarise_images(observer->bad_images);
}

void observer_name_damage(Observer *observer)
{
	g_auto(GStrv) damage = bundle_damage(observer->invocation->trace->bundle);

	erase_progress(observer);
	for (char **note = damage; *note; note++)
		say("flightpt: damaged: ", *note);
}
