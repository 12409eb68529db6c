#include <signal.h>
#include <sys/wait.h>

#include "recorder/child.h"
#include "recorder/commands.h"
#include "recorder/log.h"
#include "recorder/output.h"
#include "recorder/recording.h"

static void wait_for_end(const Options *options, Recording *recording, const sigset_t *signals, pid_t child)
{
	uint64_t end_ns = options->for_ns ? clock_now_ns(CLOCK_MONOTONIC) + options->for_ns : UINT64_MAX;
	int status;

	for (uint64_t now_ns; (now_ns = clock_now_ns(CLOCK_MONOTONIC)) < end_ns;) {
		int number = sigtimedwait(signals, NULL,
					  &(struct timespec){ 0, MIN(end_ns - now_ns, TICK_MS * NS_PER_MS) });

		if (number == SIGCHLD && waitpid(child, &status, WNOHANG) == child) {
			log_error(child_failure(options->operands[0], status));
			return;
		}
		if ((number > 0 && number != SIGCHLD) || !recording_tick(recording))
			return;
	}
}

struct error *run_main(const Options *options)
{
	g_autoptr(Output) output = NULL;
	g_autoptr(Ring) ring = NULL;
	g_autoptr(Recording) recording = NULL;
	g_autoptr(Excerpt) excerpt = NULL;
	struct error *err = recording_check(options)
				    ?: options->output ? output_open(options->output, &output)
						       : NULL;
	g_autofree char *temporary =
		!err && output && !options->ring ? g_dir_make_tmp("flightpt-XXXXXX", NULL) : NULL;
	sigset_t signals;
	pid_t child = 0;
	double seconds;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	err = err ?: ring_open(temporary ?: options->ring ?: DEFAULT_RING, options->size_bytes, !temporary, &ring)
		  ?: recording_start(options, ring, NULL, NULL, &recording)
		  ?: options->operands[0] ? child_start((const char *const *)options->operands, 0, &child) : NULL;
	if (!err)
		wait_for_end(options, recording, &signals, child);
	if (!err && output)
		err = recording_snapshot(recording, &(struct snapshot_request){ .is_final = true }, &excerpt,
					 &seconds)
			      ?: output_save(output, excerpt, seconds);
	g_clear_pointer(&recording, recording_free);
	if (temporary && ring)
		ring_delete(ring);
	return err;
}
