#include "decoder/cli/invocation.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bundle/quantity.h"
#include "decoder/cli/observer.h"
#include "decoder/cli/options.h"
#include "decoder/formats/import/import.h"

static struct {
	const char *from, *to, *last;
	GArray *lanes, *pids, *tids;
	GPtrArray *comms, *debug_dirs;
	uint64_t jobs;
	bool json;
	const char *output_path;
} shared;

static const struct command_option bundle_options[] = {
	{ "from", 0, "TIME", OPTION_TEXT, &shared.from,
	  "Start here: 250us or 1.5s into the bundle, end-3ms, trigger-1ms, or a wall-clock time such as "
	  "13:07:59.25" },
	{ "to", 0, "TIME", OPTION_TEXT, &shared.to, "End here" },
	{ "last", 0, "TIME", OPTION_TEXT, &shared.last, "Only this long before the end, or before --to" },
	{ "pid", 0, "LIST", OPTION_NUMBERS, &shared.pids, "Only these processes" },
	{ "tid", 0, "LIST", OPTION_NUMBERS, &shared.tids, "Only these threads" },
	{ "comm", 0, "NAME", OPTION_TEXTS, &shared.comms, "Only threads of this name; may be repeated" },
	{ "cpu", 0, "LIST", OPTION_NUMBERS, &shared.lanes, "Only these CPUs, such as 0,4-7" },
	{ "debug-dir", 0, "DIR", OPTION_TEXTS, &shared.debug_dirs,
	  "Look under DIR for debug files, by build id; may be repeated" },
	{ "jobs", 'j', "N", OPTION_NUMBER, &shared.jobs, "Decode on N cores (default: all)" },
	{},
};

static const struct command_option json_options[] = {
	{ "json", 0, NULL, OPTION_FLAG, &shared.json, "Print one JSON object per line" },
	{},
};

static const struct command_option output_options[] = {
	{ "output", 'o', "FILE", OPTION_TEXT, &shared.output_path, "Write to FILE" },
	{},
};

struct error *usage_error(struct error *err)
{
	if (err)
		err->code = ERROR_USAGE;
	return err;
}

Workers *invocation_workers(struct invocation *invocation, const struct digester *digester)
{
	Workers *workers = workers_new(invocation->trace, invocation->jobs, digester);

	workers_report_to(workers, (struct progress){ observer_observe, invocation->observer });
	return workers;
}

static struct error *select_last(const Trace *trace, struct selection *selection)
{
	uint64_t ns = 0;
	struct error *err = duration_parse(shared.last, &ns);

	if (!err && shared.from)
		return error_new("it cannot be used with --from");
	if (!err && !trace->manifest->timed)
		return error_new("this trace has no time");
	selection->from_tsc =
		selection->to_tsc - MIN(selection->to_tsc, timebase_ticks(&trace->timebase, ns));
	return err;
}

static struct error *select_time(const Trace *trace, struct selection *selection)
{
	const Manifest *manifest = trace->manifest;
	char length[DURATION_TEXT_BYTES];
	struct error *err = NULL;

	if (shared.from)
		err = error_context(moment_parse(trace, shared.from, &selection->from_tsc), "--from");
	if (!err && shared.to) {
		err = error_context(moment_parse(trace, shared.to, &selection->to_tsc), "--to");
		/* Up to the last tick of that nanosecond. */
		if (!err && selection->to_tsc >= manifest->origin_tsc &&
		    selection->to_tsc < manifest->end_tsc)
			selection->to_tsc =
				timebase_tsc(&trace->timebase,
					     timebase_ns(&trace->timebase, selection->to_tsc) + 1) -
				1;
	}
	selection->to_tsc = MIN(selection->to_tsc, manifest->end_tsc);
	if (!err && shared.last)
		err = error_context(select_last(trace, selection), "--last");
	selection->from_tsc = MAX(selection->from_tsc, manifest->start_tsc);
	if (!err && selection->from_tsc > selection->to_tsc)
		err = error_remedy(error_new("the selected time is empty, or outside the bundle"),
				   "the bundle ends %s after its start",
				   duration_format(timebase_ns(&trace->timebase, manifest->end_tsc), length));
	return usage_error(err);
}

static struct error *open_trace(struct invocation *invocation)
{
	struct error *err = trace_open(invocation->bundle_path, &invocation->trace);
	struct error *advice = err ? import_advise(invocation->bundle_path) : NULL;

	if (advice)
		error_free(err);
	if (err)
		return advice ?: err;
	invocation->symbols = invocation->trace->symbols =
		symbols_new(invocation->trace->images, invocation->trace->state, shared.debug_dirs);
	invocation->selection = selection_all(invocation->trace);
	invocation->selection.lanes = shared.lanes;
	invocation->selection.pids = shared.pids;
	invocation->selection.tids = shared.tids;
	invocation->selection.comms = shared.comms;
	return select_time(invocation->trace, &invocation->selection);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat x, y;

	return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

struct error *invocation_with_output(struct invocation *invocation,
				     struct error *(*print)(struct invocation *invocation))
{
	const char *path = invocation->output_path;
	bool to_file = path && strcmp(path, "-") != 0;
	int fd = to_file ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : STDOUT_FILENO;

	if (fd < 0)
		return error_errno(errno, "cannot create %s", path);

	g_autoptr(Output) out = invocation->out = output_new(fd);
	struct stat status;

	out->replaces = to_file && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);

	struct error *err = print(invocation);
	/* A command that fails before it prints anything leaves an earlier file as it was. */
	struct error *write_err = err && out->replaces && !out->used ? NULL : output_finish(out);

	if (to_file && close(fd) < 0 && !write_err)
		write_err = error_errno(errno, "cannot write");
	if (!err)
		return error_context(write_err, "%s", to_file ? path : "standard output");
	error_free(write_err);
	return err;
}

static struct error *run(const struct command *command, struct invocation *invocation)
{
	if (invocation->output_path && invocation->bundle_path &&
	    is_same_file(invocation->output_path, invocation->bundle_path))
		return usage_error(error_new("-o %s would overwrite the input", invocation->output_path));
	if (command->flags & COMMAND_NO_BUNDLE)
		return command->run(invocation);

	struct error *err =
		error_context(debug_dirs_check(shared.debug_dirs), "--debug-dir") ?: open_trace(invocation);

	if (err)
		return err;

	g_autoptr(Observer) observer = invocation->observer = observer_new(invocation);

	err = command->flags & COMMAND_WRITES_PATH ? command->run(invocation)
						   : invocation_with_output(invocation, command->run);
	if (!err || (err->code != EPIPE && err->code != ERROR_USAGE))
		observer_summarise(observer);
	/* Damage may be why a thread or a function that the user named is not there. */
	if (!err || err->code != EPIPE)
		observer_name_damage(observer);
	return err;
}

struct error *command_invoke(const struct command *command, int argc, char **argv)
{
	bool has_bundle = !(command->flags & COMMAND_NO_BUNDLE);
	bool has_json = has_bundle && !(command->flags & COMMAND_NO_JSON);
	const struct command_option *tables[] = { command->options ?: &(struct command_option){},
						  output_options, has_bundle ? bundle_options : NULL,
						  has_json ? json_options : NULL, NULL };
	char **arguments = argv + argc;

	shared.jobs = g_get_num_processors();

	struct error *err = options_parse(command, tables, argc, argv, &arguments);
	struct invocation invocation = { .arguments = arguments + has_bundle,
					 .jobs = shared.jobs,
					 .json = shared.json,
					 .bundle_path = arguments[0],
					 .debug_dirs = shared.debug_dirs,
					 .output_path = shared.output_path };

	if (!err && (shared.jobs < 1 || shared.jobs > WORKERS_MAX_JOBS))
		err = usage_error(error_new("-j takes a number from 1 to %d", WORKERS_MAX_JOBS));
	err = err ?: run(command, &invocation);
	symbols_free(invocation.symbols);
	trace_free(invocation.trace);
	options_clear(tables);
	return err;
}
