/* What system calls, interrupts, signals, exec and breaks in the trace do to a stack. */
#pragma once

#include "decoder/threads/stack/strand.h"

/* For struct ledger. */
GHashTable *execs_of(const Trace *trace);

/* Follows the event of the span that the stack's present is at the start of. */
void crossing_begin_span(struct strand *strand, const struct arrival *entry);

void crossing_call_kernel(struct strand *strand, const struct move *move);
void crossing_leave_kernel(struct strand *strand, const struct arrival *to);
/* A signal's handler has returned, and its marker is on top. */
void crossing_end_handler(struct strand *strand, const struct arrival *to);
