/* Lets the walker take a sketched leg in place of walking it. */
#pragma once

#include "decoder/flow/sketch.h"

/* Moves the builder and the stack to the end of a leg that starts just as they are. NULL if there is none. */
const struct leg *leg_take(struct sketch *sketch, struct return_stack *stack, struct builder *builder);
