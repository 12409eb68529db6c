/*
 * Keeps JIT output out of checkpoints. It goes into contents that a checkpoint only names, so the ring holds
 * what has not changed once. One thread.
 */
#pragma once

#include "recorder/record_sink.h"
#include "recorder/ring.h"

struct code_set {
	Ring *ring;
	struct record_sink sink;
	GByteArray *held; /* code records, without their pid and time */
	struct record last; /* of those, only its pid, start and time */
};

/* A sink for one checkpoint in the newest span, which passes it on to `sink`. */
struct code_set code_set_begin(Ring *ring, struct record_sink sink);
void code_set_put(void *context, const struct record *record);
void code_set_end(struct code_set *set);
