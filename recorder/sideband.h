/* Each CPU's buffer of forks, execs, mappings, kernel text changes and BPF notices. One thread. */
#pragma once

#include "recorder/cpus.h"
#include "recorder/event.h"
#include "recorder/probes.h"
#include "recorder/worker.h"

typedef struct Sideband Sideband;

struct sideband_setup {
	Probes *probes;
	Timebase *timebase;
	Worker *worker; /* woken by every event */
	bool user_code, kernel_code; /* whose changes to follow */
};

[[nodiscard]] struct error *sideband_open(const struct sideband_setup *setup, Sideband **out);
void sideband_free(Sideband *sideband);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sideband, sideband_free)

/* Appends the events that have come, each CPU's in order. */
void sideband_read(Sideband *sideband, GPtrArray *events);

/* Follows CPUs off and on line, and brings losses to light. It reads too. */
void sideband_check(Sideband *sideband, GPtrArray *events);
