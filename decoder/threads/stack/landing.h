/* Finds the frame that control is in after it got there by neither a call nor a return to the caller. */
#pragma once

#include "decoder/threads/stack/strand.h"

/* The top frame is setjmp's, which returns to its caller now and perhaps again later. */
void landing_expect(struct strand *strand);

/*
 * Closes the frames above the one that `to` lies in, and returns true; or finds none among the innermost
 * `reach` frames. It never looks past the place where the kernel was entered.
 */
bool landing_unwind(struct strand *strand, const struct arrival *to, uint32_t reach);

/* After something that the trace does not show: makes the top frame that of `to`, inferred if need be. */
void landing_settle(struct strand *strand, const struct arrival *to);
