/* Who had each lane and where its gaps were, as finely as a page can hold, with exact totals. */
#pragma once

#include "decoder/formats/export/captions.h"
#include "decoder/formats/export/stretches.h"
#include "decoder/formats/output.h"

typedef struct Occupancy Occupancy;

Occupancy *occupancy_new(const Trace *trace, const struct selection *selection);
void occupancy_free(Occupancy *occupancy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Occupancy, occupancy_free)

/* A stretch_fn, whose context is the Occupancy. */
void occupancy_add(void *context, const struct stretch *stretch);

/* Writes the members "threads", "lanes" and "gaps" of an open JSON object. */
void occupancy_write(const Occupancy *occupancy, Captions *captions, Output *out);
