/*
 * An exact distribution of durations. It keeps a count per value, and n different values take n * n / 2
 * nanoseconds to happen, so its size follows the square root of the trace's length.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Durations Durations;

Durations *durations_new(void);
void durations_free(Durations *durations);

void durations_add(Durations *durations, uint64_t ns);

/* These two come after the last addition. */

/* The least duration that `per_mille` thousandths of all do not exceed: 0 is the shortest. 0 if empty. */
uint64_t durations_quantile(Durations *durations, unsigned int per_mille);
uint64_t durations_count_below(Durations *durations, uint64_t ns);
