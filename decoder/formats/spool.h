/* Nameless temporary files, for what is too large to keep in memory. */
#pragma once

#include "bundle/error.h"

/* Sets `*out_fd` to -1 on failure. */
[[nodiscard]] struct error *spool_open(int *out_fd);

/* Adds to an error from such a file where it lies, and how to move it. NULL stays NULL. */
[[nodiscard]] struct error *spool_explain(struct error *err);
