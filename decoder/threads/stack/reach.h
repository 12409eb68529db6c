/* How far from a moment a pass reads. */
#pragma once

#include "decoder/threads/stack/stacks.h"

/* The moment that lies `look_back`, as in struct stack_pass, from `tsc` in that direction. */
uint64_t reach_tsc(const Trace *trace, uint64_t tsc, uint64_t look_back, enum direction direction);
