/* Where a command writes its bundle: a file that appears only when it is complete and on disk, or "-". */
#pragma once

#include "recorder/excerpt.h"

typedef struct Output Output;

MUST_CHECK struct error *output_open(const char *path, Output **out);
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)

int output_fd(const Output *output);
/* Also tells the user. */
MUST_CHECK struct error *output_commit(Output *output, double seconds);

/* Writes and commits. */
MUST_CHECK struct error *output_save(Output *output, Excerpt *excerpt, double seconds);
