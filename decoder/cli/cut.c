#include "decoder/formats/cut/cut.h"

#include "decoder/cli/command.h"

static struct error *cut_run(struct invocation *invocation)
{
	if (!invocation->output_path)
		return usage_error(error_new("name the bundle to write with -o FILE"));

	g_autoptr(Workers) workers = invocation_workers(invocation, NULL);

	return cut_save(workers, invocation->symbols, &invocation->selection, invocation->output_path);
}

const struct command cut_command = {
	.name = "cut",
	.arguments = "BUNDLE",
	.summary = "Write a smaller bundle, of a time window or of chosen processes",
	.examples = "  flightpt cut app.fpt --last 20ms -o end.fpt\n"
		    "  flightpt cut app.fpt --comm redis-server -o redis.fpt",
	.flags = COMMAND_WRITES_PATH | COMMAND_NO_JSON,
	.run = cut_run,
};
