/* Open files of one epoch of a ring, which stay readable when the ring deletes them. Any thread. */
#pragma once

#include "bundle/content.h"

typedef struct Pin Pin;

Pin *pin_new(int ring_fd, uint64_t epoch);
void pin_free(Pin *pin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pin, pin_free)

/* Opens all that the epoch has now. A later call adds only state and code, which describe what it has. */
void pin_gather(Pin *pin);
/* Opens a file that is about to be deleted, if pin_gather() would. */
void pin_rescue(Pin *pin, const char *path);

/* The first failure to open a file, once. */
[[nodiscard]] struct error *pin_check(Pin *pin);

/* For when nothing is added any more. The descriptors stay the pin's. */
GArray *pin_stream_fds(const Pin *pin); /* oldest span first; free the array */
int pin_content_fd(const Pin *pin, struct content_id id); /* or -1 */
