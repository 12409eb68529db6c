/* Turns units into flows. A decoder keeps caches that make the next unit cheaper: one thread per decoder. */
#pragma once

#include "decoder/flow/flow.h"

typedef struct Decoder Decoder;

enum engine {
	ENGINE_WALKER, /* with libipt for the segments that it cannot take */
	ENGINE_WALKER_ALONE, /* the same without sketches, as on a CPU that cannot run the lexer */
	ENGINE_LIBIPT,
};

Decoder *decoder_new(const Trace *trace);
void decoder_free(Decoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decoder, decoder_free)

/* Cannot fail: what cannot be decoded is a gap. The result does not depend on what was decoded before. */
void decoder_run(Decoder *decoder, const struct unit *unit, enum engine engine, struct flow *flow);
