/* Sketches a unit's segments a convoy at a time, just ahead of the walker. One thread per sketcher. */
#pragma once

#include "decoder/flow/sketch.h"

typedef struct Sketcher Sketcher;

Sketcher *sketcher_new(struct atlas atlas);
void sketcher_free(Sketcher *sketcher);

/* Takes on a unit's struct segment and struct slice, and borrows them until the next. */
void sketcher_begin(Sketcher *sketcher, const struct unit *unit, const GArray *segments,
		    const GArray *slices);
/* The sketch of the next segment, which is valid until the next call. It may have no legs. */
struct sketch *sketcher_next(Sketcher *sketcher);
