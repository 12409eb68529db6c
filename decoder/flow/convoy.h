/* Walks planned sketches in turn, a step of each, so that a table entry is fetched while the others go on. */
#pragma once

#include "decoder/flow/rider.h"

#define CONVOY_MAX_SKETCHES 16

/* Fills in their steps and legs. */
void convoy_run(const struct atlas *atlas, struct sketch *sketches, size_t count);
