/* Walks planned sketches in turn, a step of each, so that a table entry is fetched while the others go on. */
#pragma once

#include "decoder/flow/sketch.h"

#define CONVOY_MAX_SKETCHES 24
/* A sketch is given up once it has no room for this many steps. */
#define CONVOY_ROUNDS 32

/* Fills in their steps and legs. */
void convoy_run(const struct atlas *atlas, struct sketch *sketches, size_t count);
