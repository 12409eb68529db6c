#include "recorder/commands.h"
#include "recorder/control.h"
#include "recorder/output.h"

struct error *snap_main(const Options *options)
{
	g_autofree char *dated = output_dated_name();
	g_autoptr(Output) output = NULL;
	g_autoptr(cJSON) answer = NULL;
	struct error *err = output_open(options->output ?: dated, &output);

	err = err
		      ?: control_ask(options->ring ?: DEFAULT_RING,
				     (struct request){ REQUEST_SNAPSHOT, options->last_ns },
				     output_fd(output), &answer);
	return err ?: output_commit(output, cJSON_GetNumberValue(cJSON_GetObjectItem(answer, "seconds")));
}
