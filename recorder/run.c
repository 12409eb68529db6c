#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "recorder/child.h"
#include "recorder/commands.h"
#include "recorder/control.h"
#include "recorder/descriptor.h"
#include "recorder/log.h"
#include "recorder/output.h"
#include "recorder/spooler.h"

#define SIGNAL_TRIGGER "SIGUSR2"
#define NEVER UINT64_MAX

/* Times are CLOCK_MONOTONIC. */
typedef struct {
	const Options *options;
	Output *output; /* or NULL */
	Spooler *spooler; /* NULL if a trigger ends the recording, and is written to the output */
	Recorder *recorder;
	int signal_fd, control_fd, firing_fd;
	GAsyncQueue *firings;
	pid_t child; /* 0 unless it runs */
	uint64_t end_ns, tick_ns;
	struct firing pending; /* waits for its time after */
	uint64_t pending_due_ns, quiet_until_ns;
} Run;

static uint64_t now_ns(void)
{
	return clock_now_ns(CLOCK_MONOTONIC);
}

static void firing_post(void *context, struct firing firing)
{
	Run *run = context;

	g_async_queue_push(run->firings, g_memdup2(&firing, sizeof(firing)));
	eventfd_write(run->firing_fd, 1);
}

/* An operator's signal knows no cooldown. What is passed over is still in the ring, and in any bundle of its
 * time. */
static void firings_take(Run *run)
{
	eventfd_read(run->firing_fd, &(eventfd_t){});
	for (struct firing *firing; (firing = g_async_queue_try_pop(run->firings)); g_free(firing)) {
		bool is_signal = strcmp(firing->text, SIGNAL_TRIGGER) == 0;

		if (run->pending.text || (!is_signal && (now_ns() < run->quiet_until_ns ||
							 (run->spooler && spooler_is_busy(run->spooler))))) {
			g_free(firing->text);
			continue;
		}
		log_line("triggered by %s", firing->text);
		run->pending = *firing;
		run->pending_due_ns = now_ns() + run->options->after_ns;
		if (!is_signal)
			run->quiet_until_ns = now_ns() + run->options->cooldown_ns;
	}
}

static void pending_spool(Run *run)
{
	if (!run->pending.text || !run->spooler)
		return;
	spooler_add(run->spooler, run->recorder, run->pending);
	run->pending.text = NULL;
	run->pending_due_ns = NEVER;
}

static void child_reap(Run *run)
{
	int status;

	if (!run->child || waitpid(run->child, &status, WNOHANG) != run->child)
		return;
	run->child = 0;
	run->end_ns = 0;
	log_error(child_failure(run->options->operands[0], status));
}

static void signals_take(Run *run)
{
	for (struct signalfd_siginfo signal; read(run->signal_fd, &signal, sizeof(signal)) > 0;) {
		if (signal.ssi_signo == SIGCHLD) {
			child_reap(run);
		} else if (signal.ssi_signo == SIGUSR2) {
			if (run->recorder)
				recorder_trigger(run->recorder, SIGNAL_TRIGGER);
		} else {
			/* A terminal's signal has reached the command too. */
			if (run->child && signal.ssi_code != SI_KERNEL)
				kill(run->child, (int)signal.ssi_signo);
			run->child = 0;
			run->end_ns = 0;
		}
	}
}

static struct error *ring_spare(Run *run, struct error *err)
{
	return err ? error_remedy(err, "the recording is safe: flightpt-rec pack %s -o FILE",
				  recorder_keep_ring(run->recorder))
		   : NULL;
}

/* A bundle holds one epoch, so the one that ends becomes a bundle of its own, once the next is running. */
static struct error *epoch_hand_over(Run *run)
{
	g_autofree char *path = output_name_beside(run->options->output);
	g_autoptr(Excerpt) excerpt = NULL;
	g_autoptr(Output) output = NULL;
	double seconds = 0;
	struct error *unsaved = recorder_snapshot(
		run->recorder, &(struct snapshot_request){ .is_final = true }, &excerpt, &seconds);
	struct error *err = recorder_restart(run->recorder);

	log_error(ring_spare(run, unsaved ?: output_open(path, &output) ?: output_save(output, excerpt, seconds)));
	return err;
}

static struct error *epoch_change(Run *run)
{
	/* The trigger that ends the recording is in this epoch, so its time after is cut short. */
	if (run->pending.text && !run->spooler) {
		run->end_ns = 0;
		return NULL;
	}
	pending_spool(run);
	spooler_settle(run->spooler);
	log_line("the machine slept or its clock jumped, so a new epoch begins; %s",
		 run->output ? "the old one gets a bundle of its own" : "pack --epoch reads the old one");
	return run->output ? epoch_hand_over(run) : recorder_restart(run->recorder);
}

static struct error *turn(Run *run)
{
	struct pollfd sources[] = { { run->signal_fd, POLLIN, 0 },
				    { run->control_fd, POLLIN, 0 },
				    { run->firing_fd, POLLIN, 0 } };
	uint64_t due_ns = MIN(MIN(run->tick_ns, run->end_ns), run->pending_due_ns), start_ns = now_ns();

	ppoll(sources, G_N_ELEMENTS(sources),
	      &(struct timespec){ .tv_nsec = (long)(due_ns - MIN(due_ns, start_ns)) }, NULL);
	if (sources[0].revents)
		signals_take(run);
	if (sources[1].revents)
		control_accept(run->control_fd, run->recorder);
	if (sources[2].revents)
		firings_take(run);
	if (now_ns() >= run->pending_due_ns)
		pending_spool(run);
	if (now_ns() < run->tick_ns)
		return NULL;
	run->tick_ns = now_ns() + TICK_MS * NS_PER_MS;
	return recorder_tick(run->recorder) ? NULL : epoch_change(run);
}

/* Before any thread starts, so that all of them block these. */
static int signals_open(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR2, SIGCHLD };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction action;

		/* Under nohup a hangup stays ignored. */
		if (numbers[i] != SIGHUP ||
		    (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
			sigaddset(&signals, numbers[i]);
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static struct error *run_start(Run *run)
{
	const Options *options = run->options;
	bool spools = !options->output || options->spool || options->on_bundle;
	bool is_piped = g_strcmp0(options->output, "-") == 0;
	struct error *err = recording_check(options)
				    ?: options->output ? output_open(options->output, &run->output)
						       : NULL;

	err = err ?: spools ? spooler_open(options, &run->spooler) : NULL;
	err = err ?: recorder_start(options, options->ring ?: options->output ? NULL : DEFAULT_RING, firing_post, run, &run->recorder)
		  ?: control_listen(recorder_ring_fd(run->recorder), &run->control_fd);
	if (err)
		return err;
	sd_notify(true, "READY=1");
	if (options->operands[0])
		return child_start((const char *const *)options->operands, is_piped ? CHILD_SPARES_STDOUT : 0,
				   &run->child);
	if (options->for_ns)
		run->end_ns = now_ns() + options->for_ns;
	else
		log_line("recording; Ctrl-C or SIGTERM ends it");
	return NULL;
}

static struct error *output_make(Run *run)
{
	struct snapshot_request request = { .trigger = run->pending,
					    .before_ns = run->options->before_ns,
					    .is_final = true };
	g_autoptr(Excerpt) excerpt = NULL;
	double seconds = 0;
	struct error *err = recorder_snapshot(run->recorder, &request, &excerpt, &seconds);

	return err ?: ring_spare(run, output_save(run->output, excerpt, seconds));
}

/* The crash that ended the command is a trigger too, and may not have come through yet. */
static struct error *run_finish(Run *run)
{
	if (run->options->triggers->len)
		recorder_trigger(run->recorder, NULL);
	firings_take(run);
	pending_spool(run);
	spooler_settle(run->spooler);
	return run->output ? output_make(run) : NULL;
}

static void run_clear(Run *run)
{
	if (run->control_fd >= 0)
		unlinkat(recorder_ring_fd(run->recorder), RING_SOCKET, 0);
	fd_clear(&run->control_fd);
	spooler_settle(run->spooler);
	g_clear_pointer(&run->recorder, recorder_stop);
	spooler_free(run->spooler);
	output_free(run->output);
	/* A trigger ends the recording, not the command. */
	while (run->child && poll(&(struct pollfd){ run->signal_fd, POLLIN, 0 }, 1, -1) >= 0)
		signals_take(run);
	for (struct firing *firing; (firing = g_async_queue_try_pop(run->firings)); g_free(firing))
		g_free(firing->text);
	g_async_queue_unref(run->firings);
	g_free(run->pending.text);
	fd_clear(&run->signal_fd);
	fd_clear(&run->firing_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

struct error *run_main(const Options *options)
{
	g_auto(Run) run = { .options = options,
			    .signal_fd = signals_open(),
			    .control_fd = -1,
			    .firing_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
			    .firings = g_async_queue_new(),
			    .end_ns = NEVER,
			    .pending_due_ns = NEVER };
	struct error *err = run_start(&run);

	while (!err && now_ns() < MIN(run.end_ns, run.spooler ? NEVER : run.pending_due_ns))
		err = turn(&run);
	return err ?: run_finish(&run);
}
