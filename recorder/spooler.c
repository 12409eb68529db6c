#include "recorder/spooler.h"

#include <stdatomic.h>

#include "recorder/descriptor.h"
#include "recorder/folder.h"
#include "recorder/log.h"
#include "recorder/output.h"
#include "recorder/shipper.h"
#include "recorder/spool_folder.h"

struct Spooler {
	const Options *options;
	char *folder;
	int folder_fd; /* -1 until the spool is needed */
	Shipper *shipper; /* or NULL */
	GAsyncQueue *jobs;
	atomic_uint unfinished;
	GThread *thread;
};

struct job {
	Recorder *recorder; /* NULL ends the thread */
	struct firing firing;
};

static struct error *folder_prepare(Spooler *spooler)
{
	if (spooler->folder_fd >= 0)
		return NULL;

	struct error *err = private_folder_claim(spooler->folder, "spool", &spooler->folder_fd);

	if (!err)
		spool_tidy(spooler->folder);
	return err;
}

static struct error *bundle_make(Spooler *spooler, const struct job *job)
{
	const Options *options = spooler->options;
	struct snapshot_request request = { .trigger = job->firing, .before_ns = options->before_ns };
	g_autofree char *name = output_dated_name();
	g_autofree char *path = g_build_filename(spooler->folder, name, NULL);
	g_autoptr(Excerpt) excerpt = NULL;
	g_autoptr(Output) output = NULL;
	double seconds = 0;

	return folder_prepare(spooler) ?: recorder_snapshot(job->recorder, &request, &excerpt, &seconds)
		       ?: spool_make_room(spooler->folder, options->spool_bytes, excerpt_bytes(excerpt), spooler->shipper)
		       ?: output_open(path, &output) ?: output_save(output, excerpt, seconds);
}

static void *spooler_main(void *data)
{
	Spooler *spooler = data;

	for (;;) {
		g_autofree struct job *job = g_async_queue_pop(spooler->jobs);

		if (!job->recorder)
			return NULL;

		struct error *err = bundle_make(spooler, job);

		if (!err && spooler->shipper)
			shipper_nudge(spooler->shipper);
		log_error(error_context(err, "no bundle for %s", job->firing.text));
		g_free(job->firing.text);
		spooler->unfinished--;
	}
}

static char *folder_choose(const Options *options)
{
	g_autofree char *path = g_canonicalize_filename(options->spool ?: options->ring ?: DEFAULT_RING, NULL);

	return g_strconcat(path, options->spool ? "" : "-spool", NULL);
}

struct error *spooler_open(const Options *options, Spooler **out)
{
	g_autoptr(Spooler) spooler = g_new(Spooler, 1);
	g_autofree char *program = options->on_bundle ? g_find_program_in_path(options->on_bundle) : NULL;

	*spooler = (Spooler){ options, folder_choose(options), -1, .jobs = g_async_queue_new() };
	spooler->thread = g_thread_new("flightpt-spool", spooler_main, spooler);
	if (options->on_bundle && !program)
		return error_remedy(
			error_new("--on-bundle: there is no program \"%s\"", options->on_bundle),
			"name an executable file; no shell runs it, so put any arguments in a script");

	struct error *err = options->triggers->len || options->spool || options->on_bundle
				    ? folder_prepare(spooler)
				    : NULL;

	if (err)
		return err;
	if (options->on_bundle)
		spooler->shipper = shipper_start(spooler->folder, options->on_bundle);
	*out = g_steal_pointer(&spooler);
	return NULL;
}

void spooler_add(Spooler *spooler, Recorder *recorder, struct firing firing)
{
	spooler->unfinished++;
	g_async_queue_push(spooler->jobs, g_memdup2(&(struct job){ recorder, firing }, sizeof(struct job)));
}

bool spooler_is_busy(Spooler *spooler)
{
	return spooler->unfinished;
}

void spooler_settle(Spooler *spooler)
{
	while (spooler && spooler_is_busy(spooler))
		g_usleep(10 * G_TIME_SPAN_MILLISECOND);
}

void spooler_free(Spooler *spooler)
{
	if (!spooler)
		return;
	spooler_add(spooler, NULL, (struct firing){});
	g_thread_join(spooler->thread);
	g_clear_pointer(&spooler->shipper, shipper_stop);
	g_async_queue_unref(spooler->jobs);
	fd_clear(&spooler->folder_fd);
	g_free(spooler->folder);
	g_free(spooler);
}
