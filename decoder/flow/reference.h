/* The engine of record: libipt's instruction decoder, which knows the rare packets and the errata. */
#pragma once

#include "decoder/flow/transcript.h"

/* Decodes the segment at the builder's feed. Whatever libipt refuses is a gap. */
void reference_run(struct transcript *transcript, struct builder *builder, const struct segment *segment);
