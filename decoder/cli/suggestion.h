/* The command to try next, written so that it can be pasted into a shell. */
#pragma once

#include "decoder/cli/command.h"

/* "flightpt NAME BUNDLE WORD...". The words end with NULL, and may come from a trace. */
char *suggestion_new(const struct invocation *invocation, const char *name, const char *const *words);
#define SUGGESTION(invocation, name, ...) \
	suggestion_new(invocation, name, (const char *[]){ __VA_ARGS__, NULL })

/* Each of these takes over `command`. */

/* Adds --from and --to, so that both moments are selected. */
char *suggestion_between(const struct invocation *invocation, char *command, uint64_t from_tsc,
			 uint64_t to_tsc);
/* As the last line: "Next: flightpt ...". */
void suggestion_print(Output *out, char *command);
/* As "next". */
void json_suggestion(Output *out, char *command);
