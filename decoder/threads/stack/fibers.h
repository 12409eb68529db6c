/* The stacks that a thread has left and may come back to: fibers, coroutines, goroutines. */
#pragma once

#include "decoder/threads/stack/strand.h"

/* Sets the present stack aside. The strand is left without a chain. */
void fibers_suspend(struct strand *strand);

/*
 * Changes to the suspended stack that was to go on at `to`. If that could be several different ones, it
 * starts an inferred stack instead. Returns false, with nothing changed, if there is none.
 */
bool fibers_resume(struct strand *strand, const struct arrival *to);

/* Gives a strand from strand_copy() the fibers of its original. */
void fibers_copy(struct strand *strand, const struct strand *original);

void fibers_clear(struct strand *strand);
