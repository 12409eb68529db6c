/* A bundle's worth of one epoch of a ring. Its files are held open, so the ring may go on. One thread. */
#pragma once

#include "bundle/manifest.h"
#include "recorder/pin.h"

typedef struct Excerpt Excerpt;

/* Takes a pin that has gathered its files. */
Excerpt *excerpt_new(Pin *pin);
void excerpt_free(Excerpt *excerpt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Excerpt, excerpt_free)

/*
 * Chooses the chunks and the code for the description's window, after narrowing that to what the ring holds
 * and then to its `last_ns`, unless that is 0. An end_tsc of 0 stands for the end of the ring.
 */
[[nodiscard]] struct error *excerpt_select(Excerpt *excerpt, Manifest *description, uint64_t last_ns);

/* After a selection. `fd` may be a pipe. */
uint64_t excerpt_bytes(const Excerpt *excerpt);
[[nodiscard]] struct error *excerpt_write(Excerpt *excerpt, int fd);
