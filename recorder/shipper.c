#include "recorder/shipper.h"

#include <signal.h>
#include <sys/wait.h>

#include "recorder/child.h"
#include "recorder/log.h"
#include "recorder/spool_folder.h"

#define FIRST_RETRY_US G_TIME_SPAN_SECOND
#define LONGEST_RETRY_US (5 * G_TIME_SPAN_MINUTE)
#define PROGRAM_PATIENCE_US G_TIME_SPAN_HOUR
#define PROGRAM_POLL_US (100 * G_TIME_SPAN_MILLISECOND)

struct Shipper {
	const char *folder, *program;
	GAsyncQueue *messages;
	GThread *thread;
};

static char new_bundle, stop;

static struct error *ship(const Shipper *shipper, const char *bundle)
{
	int64_t deadline_us = g_get_monotonic_time() + PROGRAM_PATIENCE_US;
	pid_t child;
	int status = 0;
	struct error *err = child_start((const char *[]){ shipper->program, bundle, NULL },
					CHILD_UNPRIVILEGED | CHILD_SPARES_STDOUT, &child);

	if (err)
		return err;
	while (waitpid(child, &status, WNOHANG) == 0) {
		if (g_get_monotonic_time() > deadline_us)
			kill(child, SIGKILL);
		g_usleep(PROGRAM_POLL_US);
	}
	return child_failure(shipper->program, status);
}

static bool ship_all(const Shipper *shipper)
{
	g_auto(GStrv) bundles = spool_unshipped(shipper->folder);
	bool all_went = true;

	for (char **bundle = bundles; *bundle; bundle++) {
		struct error *err = ship(shipper, *bundle);

		if (!err)
			spool_mark_shipped(*bundle);
		all_went &= !err;
		log_error(error_context(err, "%s stays, to be shipped later", *bundle));
	}
	return all_went;
}

static void *shipper_main(void *data)
{
	Shipper *shipper = data;
	uint64_t retry_us = 0;

	for (const void *message = &new_bundle; message != &stop;) {
		retry_us = ship_all(shipper) ? 0 : CLAMP(2 * retry_us, FIRST_RETRY_US, LONGEST_RETRY_US);
		message = retry_us ? g_async_queue_timeout_pop(shipper->messages, retry_us)
				   : g_async_queue_pop(shipper->messages);
	}
	return NULL;
}

Shipper *shipper_start(const char *folder, const char *program)
{
	Shipper *shipper = g_new(Shipper, 1);

	*shipper = (Shipper){ folder, program, g_async_queue_new(), NULL };
	shipper->thread = g_thread_new("flightpt-ship", shipper_main, shipper);
	return shipper;
}

void shipper_nudge(Shipper *shipper)
{
	g_async_queue_push(shipper->messages, &new_bundle);
}

void shipper_stop(Shipper *shipper)
{
	g_async_queue_push(shipper->messages, &stop);
	g_thread_join(shipper->thread);
	g_async_queue_unref(shipper->messages);
	g_free(shipper);
}
