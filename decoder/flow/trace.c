#include "decoder/flow/trace.h"

#include "bundle/search.h"
#include "decoder/code/code_sets.h"

static void list_lanes(Trace *trace)
{
	const GArray *members = trace->manifest->members;
	bool used[MANIFEST_MAX_LANES] = { false };

	for (size_t i = 0; i < members->len; i++) {
		const struct member *member = &g_array_index(members, struct member, i);

		used[member->lane] |= member->kind == STREAM_PT || member->kind == STREAM_SCHEDULE;
	}
	for (uint32_t lane = 0; lane < MANIFEST_MAX_LANES; lane++)
		if (used[lane])
			g_array_append_val(trace->lanes, lane);
}

static struct error *read_state(Trace *trace)
{
	Stream *stream = bundle_stream(trace->bundle, STREAM_STATE, 0);
	uint64_t size = 0;

	for (size_t i = 0; i < stream_count(stream) && size <= TRACE_MAX_STATE_BYTES; i++)
		size += stream_chunk(stream, i)->raw_bytes;
	if (size > TRACE_MAX_STATE_BYTES)
		return error_new("its tasks and mappings are above the limit of %u bytes",
				 TRACE_MAX_STATE_BYTES);
	for (size_t i = 0; i < stream_count(stream); i++)
		g_ptr_array_add(trace->state_bytes, stream_read_records(stream, i, trace->state));
	return code_sets_expand(trace->images, &trace->state, TRACE_MAX_STATE_BYTES);
}

static int record_compare(const void *a, const void *b)
{
	return COMPARE(((const struct record *)a)->tsc, ((const struct record *)b)->tsc);
}

static void apply_state(Trace *trace)
{
	for (size_t i = 0; i < trace->state->len; i++)
		if (g_array_index(trace->state, struct record, i).kind == RECORD_IMAGE)
			images_describe(trace->images, &g_array_index(trace->state, struct record, i).image);
	g_array_sort(trace->state, record_compare); /* a stable sort */
	for (size_t i = 0; i < trace->state->len; i++) {
		const struct record *record = &g_array_index(trace->state, struct record, i);

		if (record->kind == RECORD_CLOCK)
			g_array_append_vals(trace->timebase.pairs,
					    &(struct clock_pair){ record->tsc, record->clock.wall_ns }, 1);
		tasks_apply(trace->tasks, trace->images, record);
	}
}

static Trace *trace_new(Bundle *bundle)
{
	const Manifest *manifest = bundle_manifest(bundle);
	Trace *trace = g_new(Trace, 1);

	*trace = (Trace){
		.bundle = bundle,
		.manifest = manifest,
		.lanes = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.state = g_array_new(FALSE, FALSE, sizeof(struct record)),
		.timebase = { manifest->timed, manifest->tsc,
			      tsc_to_perf_ns(&manifest->tsc, manifest->origin_tsc),
			      g_array_new(FALSE, FALSE, sizeof(struct clock_pair)) },
		.images = images_new(bundle),
		.tasks = tasks_new(),
		.graph = graph_new(manifest->stack_switch_ip),
		.state_bytes = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
	};
	trace->schedule = schedule_new(bundle, trace->tasks);
	return trace;
}

struct error *trace_open(const char *path, Trace **out)
{
	Bundle *bundle = NULL;
	struct error *err = bundle_open(path, &bundle);

	if (err)
		return err;

	g_autoptr(Trace) trace = trace_new(bundle);

	err = read_state(trace);
	if (err)
		return error_context(err, "%s", path);
	list_lanes(trace);
	apply_state(trace);
	*out = g_steal_pointer(&trace);
	return NULL;
}

void trace_free(Trace *trace)
{
	if (!trace)
		return;
	graph_free(trace->graph);
	schedule_free(trace->schedule);
	tasks_free(trace->tasks);
	images_free(trace->images);
	g_array_unref(trace->timebase.pairs);
	g_array_unref(trace->state);
	g_ptr_array_unref(trace->state_bytes);
	g_array_unref(trace->lanes);
	bundle_free(trace->bundle);
	g_free(trace);
}

struct mapping trace_mapping(const Trace *trace, const struct thread *thread, uint64_t ip, uint64_t tsc)
{
	if (ip_is_kernel(ip))
		return space_find(tasks_kernel_space(trace->tasks), ip, tsc);
	return thread ? space_find(thread->process->space, ip, tsc) : (struct mapping){};
}
