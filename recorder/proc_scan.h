/* Describes, from /proc, the processes that no event will announce. */
#pragma once

#include "recorder/event.h"

/* An array of uint64_t. */
GArray *proc_list(void);

/* Appends events for a process's threads and, if asked, its executable mappings. None if it is gone. */
void proc_scan(int32_t pid, uint64_t tsc, bool with_maps, GPtrArray *events);
