/* The programs that the recorder starts. */
#pragma once

#include <sys/types.h>

#include "bundle/error.h"

/*
 * Raises the limit on open files, ignores SIGPIPE and turns huge pages off, in a way that children do not
 * inherit. Call it first.
 */
void process_prepare(void);

enum child_flag {
	CHILD_UNPRIVILEGED = 1 << 0,
	CHILD_SPARES_STDOUT = 1 << 1, /* its output goes to our stderr */
};

/* Searches PATH, and uses no shell. The caller reaps it. */
[[nodiscard]] struct error *child_start(const char *const *argv, unsigned flags, pid_t *out);

/* NULL if the status from waitpid() is a success; otherwise how it ended. */
[[nodiscard]] struct error *child_failure(const char *name, int status);
