/* What the recorder must be allowed to do, and how parts of it give that up. */
#pragma once

#include "bundle/error.h"

/* Fails if the recorder lacks CAP_SYS_ADMIN, is locked out of the kernel or cannot see every process. */
[[nodiscard]] struct error *privileges_check(void);

/* Adds the remedy if `err` is a refusal, and returns it. */
[[nodiscard]] struct error *privileges_explain(struct error *err);

/* The calling thread loses every capability for good, also for the programs that it runs, and goes back to
 * the main thread's priority. Safe after fork().
 */
void privileges_drop(void);
