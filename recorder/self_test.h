/* A loop whose calls are known, to check a machine's PT and the decoder against each other. */
#pragma once

#include <sys/types.h>

#include "bundle/error.h"

/* Runs the loop in a child process, to its end. */
[[nodiscard]] struct error *self_test_run(pid_t *out_pid);

/* Has `flightpt` verify a bundle of that run and count the calls. If it is not installed, says how to. */
[[nodiscard]] struct error *self_test_check(const char *bundle, pid_t pid);
