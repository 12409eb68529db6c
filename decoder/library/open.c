#include "decoder/analysis/activity.h"
#include "decoder/library/handles.h"

const char *flightpt_version(void)
{
	return FLIGHTPT_VERSION;
}

struct flightpt_error *error_publish(struct error *err)
{
	if (!err)
		return NULL;

	struct flightpt_error *error = g_new(struct flightpt_error, 1);

	error->message = g_steal_pointer(&err->message);
	error->remedy = g_steal_pointer(&err->remedy);
	error_free(err);
	return error;
}

void flightpt_error_free(struct flightpt_error *error)
{
	if (!error)
		return;
	g_free((char *)error->message);
	g_free((char *)error->remedy);
	g_free(error);
}

struct flightpt_error *flightpt_open(const char *path, const char *const *debug_dirs,
				     struct flightpt_trace **out)
{
	g_autoptr(GPtrArray) folders = g_ptr_array_new();
	Trace *trace = NULL;

	*out = NULL;
	for (; debug_dirs && *debug_dirs; debug_dirs++)
		g_ptr_array_add(folders, (char *)*debug_dirs);

	struct error *err = debug_dirs_check(folders) ?: trace_open(path, &trace);

	if (err)
		return error_publish(err);
	trace->symbols = symbols_new(trace->images, trace->state, folders);
	*out = g_new(struct flightpt_trace, 1);
	**out = (struct flightpt_trace){ .trace = trace, .jobs = g_get_num_processors() };
	return NULL;
}

void flightpt_close(struct flightpt_trace *trace)
{
	if (!trace)
		return;
	g_clear_pointer(&trace->threads, g_array_unref);
	symbols_free(trace->trace->symbols);
	trace_free(trace->trace);
	g_free(trace);
}

void flightpt_set_jobs(struct flightpt_trace *trace, unsigned int jobs)
{
	trace->jobs = MIN(MAX(jobs, 1), WORKERS_MAX_JOBS);
}

static GArray *list_threads(const struct flightpt_trace *trace)
{
	struct selection selection = selection_all(trace->trace);
	g_autoptr(Workers) workers = workers_new(trace->trace, trace->jobs, NULL);
	g_autoptr(GArray) activities = activity_measure(workers, &selection);
	GArray *threads = g_array_new(FALSE, FALSE, sizeof(struct listed_thread));

	for (size_t i = 0; i < activities->len; i++) {
		const struct activity *activity = &g_array_index(activities, struct activity, i);
		const struct identity *identity = thread_identity(activity->thread, activity->last_tsc);
		struct listed_thread listed = {
			{ activity->thread->process->pid, identity->tid, identity->comm,
			  activity->instructions, activity->gaps },
			activity->thread,
		};

		g_array_append_val(threads, listed);
	}
	return threads;
}

const struct flightpt_thread *flightpt_thread(struct flightpt_trace *trace, size_t index)
{
	if (g_once_init_enter(&trace->threads))
		g_once_init_leave(&trace->threads, list_threads(trace));
	return index < trace->threads->len ? &g_array_index(trace->threads, struct listed_thread, index).shown
					   : NULL;
}
