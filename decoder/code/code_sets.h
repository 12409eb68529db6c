/* Code sets, in which a recorder keeps the JIT output that its checkpoints would repeat. */
#pragma once

#include "decoder/code/image.h"

/*
 * Replaces each set in an array of struct record by its code records, which borrow from `images`. One that is
 * absent or damaged gives none. `limit_bytes` bounds the distinct sets, and in proportion their repeats.
 */
[[nodiscard]] struct error *code_sets_expand(Images *images, GArray **records, uint64_t limit_bytes);
