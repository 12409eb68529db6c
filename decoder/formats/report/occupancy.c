#include "decoder/formats/report/occupancy.h"

#include "decoder/formats/json.h"

/* All lanes together are divided this finely. */
#define CELLS 60000
#define MAX_NAMED_FILES 5

/* A turn or a gap; or several within one cell, which take the owner of the longest. */
struct band {
	struct interval time;
	uint32_t owner; /* the number of a tenant, or a gap's cause */
	uint32_t count;
	uint64_t longest_ns;
};

struct lane {
	GArray *turns, *gaps; /* struct band */
};

struct tenant {
	const struct thread *thread;
	uint32_t number;
	uint64_t on_cpu_ns;
};

struct cause {
	uint64_t count, total_ns;
	const struct image *images[MAX_NAMED_FILES];
};

struct Occupancy {
	const Trace *trace;
	const struct selection *selection;
	uint64_t cell_ns;
	GHashTable *lanes;
	GPtrArray *tenants;
	GHashTable *tenants_by_thread;
	struct cause causes[GAP_CAUSES];
};

static void lane_free(void *data)
{
	struct lane *lane = data;

	g_array_unref(lane->turns);
	g_array_unref(lane->gaps);
	g_free(lane);
}

Occupancy *occupancy_new(const Trace *trace, const struct selection *selection)
{
	GHashTable *lanes = g_hash_table_new_full(NULL, NULL, NULL, lane_free);
	uint64_t window_ns = timebase_duration_ns(&trace->timebase, selection->to_tsc - selection->from_tsc);
	Occupancy *occupancy = g_new(Occupancy, 1);

	for (size_t i = 0; i < trace->lanes->len; i++) {
		uint32_t number = g_array_index(trace->lanes, uint32_t, i);
		struct lane lane = { g_array_new(FALSE, FALSE, sizeof(struct band)),
				     g_array_new(FALSE, FALSE, sizeof(struct band)) };

		g_hash_table_insert(lanes, GUINT_TO_POINTER(number), g_memdup2(&lane, sizeof(lane)));
	}

	uint64_t lane_count =
		selection->lanes ? MIN(selection->lanes->len, trace->lanes->len) : trace->lanes->len;

	*occupancy = (Occupancy){ trace,
				  selection,
				  window_ns / (CELLS / MAX(lane_count, 1)) + 1,
				  lanes,
				  g_ptr_array_new_with_free_func(g_free),
				  .tenants_by_thread = g_hash_table_new(NULL, NULL) };
	return occupancy;
}

void occupancy_free(Occupancy *occupancy)
{
	if (!occupancy)
		return;
	g_hash_table_unref(occupancy->lanes);
	g_ptr_array_unref(occupancy->tenants);
	g_hash_table_unref(occupancy->tenants_by_thread);
	g_free(occupancy);
}

static void add_band(GArray *bands, uint64_t cell_ns, struct interval time, uint32_t owner)
{
	struct band *last = bands->len ? &g_array_index(bands, struct band, bands->len - 1) : NULL;
	struct band next = { time, owner, 1, interval_ns(time) };

	if (!last || (uint64_t)(time.end_ns - last->time.start_ns) > cell_ns) {
		g_array_append_val(bands, next);
		return;
	}
	last->time.end_ns = time.end_ns;
	last->count++;
	if (next.longest_ns > last->longest_ns) {
		last->longest_ns = next.longest_ns;
		last->owner = owner;
	}
}

static struct tenant *tenant_of(Occupancy *occupancy, const struct thread *thread)
{
	struct tenant *tenant = g_hash_table_lookup(occupancy->tenants_by_thread, thread);

	if (tenant)
		return tenant;
	tenant = g_memdup2(&(struct tenant){ thread, occupancy->tenants->len, 0 }, sizeof(*tenant));
	g_ptr_array_add(occupancy->tenants, tenant);
	g_hash_table_insert(occupancy->tenants_by_thread, (void *)thread, tenant);
	return tenant;
}

static void count_gap(struct cause *cause, const struct stretch *gap)
{
	size_t place = 0;

	cause->count++;
	cause->total_ns += interval_ns(gap->time);
	while (place < MAX_NAMED_FILES && cause->images[place] && cause->images[place] != gap->image)
		place++;
	if (place < MAX_NAMED_FILES)
		cause->images[place] = gap->image;
}

void occupancy_add(void *context, const struct stretch *stretch)
{
	Occupancy *occupancy = context;
	struct lane *lane = g_hash_table_lookup(occupancy->lanes, GUINT_TO_POINTER(stretch->lane));

	if (stretch->cause) {
		count_gap(&occupancy->causes[stretch->cause], stretch);
		add_band(lane->gaps, occupancy->cell_ns, stretch->time, stretch->cause);
		return;
	}

	struct tenant *tenant = tenant_of(occupancy, stretch->thread);

	tenant->on_cpu_ns += interval_ns(stretch->time);
	add_band(lane->turns, occupancy->cell_ns, stretch->time, tenant->number);
}

static void write_tenants(const Occupancy *occupancy, Captions *captions, Output *out)
{
	uint64_t tsc = occupancy->selection->to_tsc;
	g_autoptr(GHashTable) leaders = leaders_find(occupancy->trace, tsc);

	json_open(out, "threads", '[');
	for (size_t i = 0; i < occupancy->tenants->len; i++) {
		const struct tenant *tenant = occupancy->tenants->pdata[i];
		const struct thread *thread = tenant->thread;

		json_open(out, NULL, '{');
		json_number(out, "pid", thread->process->pid);
		json_number(out, "tid", thread_identity(thread, tsc)->tid);
		json_string(out, "comm", caption_of_thread(captions, thread, tsc)->text);
		json_string(out, "process",
			    caption_of_thread(captions,
					      g_hash_table_lookup(leaders, thread->process) ?: thread, tsc)
				    ->text);
		json_bool(out, "idle", thread->idle);
		json_number(out, "on_cpu_ns", (int64_t)tenant->on_cpu_ns);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void write_bands(Output *out, const char *key, const GArray *bands)
{
	json_open(out, key, '[');
	for (size_t i = 0; i < bands->len; i++) {
		const struct band *band = &g_array_index(bands, struct band, i);

		json_open(out, NULL, '[');
		json_number(out, NULL, band->time.start_ns);
		json_number(out, NULL, (int64_t)interval_ns(band->time));
		json_number(out, NULL, band->owner);
		json_number(out, NULL, band->count);
		json_close(out, ']');
	}
	json_close(out, ']');
}

static void write_lanes(const Occupancy *occupancy, Output *out)
{
	json_open(out, "lanes", '[');
	for (size_t i = 0; i < occupancy->trace->lanes->len; i++) {
		uint32_t number = g_array_index(occupancy->trace->lanes, uint32_t, i);
		const struct lane *lane = g_hash_table_lookup(occupancy->lanes, GUINT_TO_POINTER(number));

		if (!selection_has_lane(occupancy->selection, number))
			continue;
		json_open(out, NULL, '{');
		json_number(out, "number", number);
		write_bands(out, "turns", lane->turns);
		write_bands(out, "gaps", lane->gaps);
		json_close(out, '}');
	}
	json_close(out, ']');
}

/* A cause is its index. */
static void write_causes(const Occupancy *occupancy, Captions *captions, Output *out)
{
	json_open(out, "gaps", '[');
	for (int i = 0; i < GAP_CAUSES; i++) {
		const struct cause *cause = &occupancy->causes[i];

		json_open(out, NULL, '{');
		json_string(out, "cause", gap_cause_name(i));
		json_number(out, "count", (int64_t)cause->count);
		json_number(out, "total_ns", (int64_t)cause->total_ns);
		json_open(out, "files", '[');
		for (size_t j = 0; j < MAX_NAMED_FILES && cause->images[j]; j++)
			json_string(
				out, NULL,
				caption_of(captions, cause->images[j]->name ?: cause->images[j]->path)->text);
		json_close(out, ']');
		json_close(out, '}');
	}
	json_close(out, ']');
}

void occupancy_write(const Occupancy *occupancy, Captions *captions, Output *out)
{
	write_tenants(occupancy, captions, out);
	write_lanes(occupancy, out);
	write_causes(occupancy, captions, out);
}
