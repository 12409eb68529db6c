/* What happens around every command: the shared options, the bundle, the output and the summary. */
#pragma once

#include "decoder/cli/command.h"

/* `argv[0]` is the command's name. */
[[nodiscard]] struct error *command_invoke(const struct command *command, int argc, char **argv);
