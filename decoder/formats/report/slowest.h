/* Each function's slowest whole call, beside the mean of its others. */
#pragma once

#include "decoder/formats/export/captions.h"
#include "decoder/formats/output.h"

GArray *slowest_new(void);

/* Takes a frame that has closed. */
void slowest_add(GArray *slowest, Captions *captions, const struct stack *stack, const struct frame *frame);

/* Writes the member "slowest" of an open JSON object. Nothing can be added afterwards. */
void slowest_write(GArray *slowest, const struct timebase *timebase, Captions *captions, Output *out);
