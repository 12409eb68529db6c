/* Reads a command line into the targets of option tables. */
#pragma once

#include "decoder/cli/command.h"

/*
 * `tables` ends with NULL; the command's own comes first. Prints help, or what getopt refuses, and exits.
 * Sets `*out_arguments` to the words that are not options, after holding their count against the usage line.
 */
[[nodiscard]] struct error *options_parse(const struct command *command,
					  const struct command_option *const *tables, int argc, char **argv,
					  char ***out_arguments);

/* Frees the arrays that parsing made. */
void options_clear(const struct command_option *const *tables);
