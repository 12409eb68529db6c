/* Which of a bundle's code a part of its trace needs. */
#pragma once

#include "decoder/flow/flow.h"

typedef struct Usage Usage;

Usage *usage_new(const Trace *trace);
void usage_free(Usage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Usage, usage_free)

void usage_add_placement(Usage *usage, const struct placement *placement);
/* The code that the span's event names, and where its last instruction led. */
void usage_add_edges(Usage *usage, const struct span *span);

/* The image that an IMAGE, MAP or CODE record is about, if it is needed; otherwise NULL. */
const struct image *usage_image_of(const Usage *usage, const struct record *record);
