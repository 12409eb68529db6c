/* Moves libflightpt's cursor over a whole bundle on one core, and prints how many instructions it passed. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "decoder/library/flightpt.h"

int main(int argc, char **argv)
{
	if (argc != 3 || (strcmp(argv[2], "forwards") != 0 && strcmp(argv[2], "backwards") != 0))
		errx(2, "usage: cursor BUNDLE forwards|backwards");

	struct flightpt_trace *trace;
	struct flightpt_error *error = flightpt_open(argv[1], NULL, &trace);

	if (error)
		errx(1, "%s", error->message);
	flightpt_set_jobs(trace, 1);

	struct flightpt_cursor *cursor = flightpt_cursor_new(trace, NULL);
	typeof(flightpt_next) *move = strcmp(argv[2], "forwards") == 0 ? flightpt_next : flightpt_previous;
	uint64_t instructions = 0;

	for (const struct flightpt_item *item; (item = move(cursor));)
		instructions += item->kind == FLIGHTPT_INSTRUCTION;
	printf("%" PRIu64 "\n", instructions);
	flightpt_cursor_free(cursor);
	flightpt_close(trace);
	return 0;
}
