/* Where a command writes its bundle: a file that appears only when it is complete and on disk, or "-". */
#pragma once

#include "recorder/excerpt.h"

#define DATED_NAME_PATTERN "flightpt-*-2[0-9][0-9][0-9][0-1][0-9][0-3][0-9]T*Z.fpt"

typedef struct Output Output;

/* A name for a bundle, from the host and the time. Free it with g_free(). */
char *output_dated_name(void);
/* Such a name in an output's folder; in the current one if the output is a pipe or a device. */
char *output_name_beside(const char *path);

[[nodiscard]] struct error *output_open(const char *path, Output **out);
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)

int output_fd(const Output *output);
/* Also tells the user. */
[[nodiscard]] struct error *output_commit(Output *output, double seconds);

/* Writes and commits. */
[[nodiscard]] struct error *output_save(Output *output, Excerpt *excerpt, double seconds);
