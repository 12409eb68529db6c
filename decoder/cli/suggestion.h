/* The command to try next, written so that it can be pasted into a shell. */
#pragma once

#include "decoder/cli/command.h"

/* Prints "Next: flightpt COMMAND BUNDLE WORD...". The words end with NULL, and may come from a trace. */
void suggest(struct invocation *invocation, const char *command, ...) G_GNUC_NULL_TERMINATED;
