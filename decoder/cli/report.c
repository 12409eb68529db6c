#include "decoder/formats/report/report.h"

#include <unistd.h>

#include "decoder/cli/stack_options.h"

static struct error *report_run(struct invocation *invocation)
{
	if (invocation->out->fd == STDOUT_FILENO && isatty(STDOUT_FILENO))
		return usage_error(error_new("name the page to write with -o FILE, such as report.html"));

	g_autoptr(Workers) workers = stack_workers(invocation);
	struct export_job job = { .workers = workers,
				  .selection = &invocation->selection,
				  .out = invocation->out };
	g_autofree char *name = g_path_get_basename(invocation->bundle_path);
	struct error *err = look_back_parse(invocation, &job.look_back);

	if (!err)
		report_write(&job, name);
	return err;
}

const struct command report_command = {
	.name = "report",
	.arguments = "BUNDLE",
	.summary = "Write one HTML page with the CPUs, the slowest calls and a flame graph",
	.examples = "  flightpt report app.fpt -o app.html\n"
		    "  flightpt report app.fpt --from trigger-20ms --comm nginx -o nginx.html",
	.options = (const struct command_option[]){ LOOK_BACK_OPTION, {} },
	.flags = COMMAND_NO_JSON,
	.run = report_run,
};
