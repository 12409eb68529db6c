/* What this machine's intel_pt can do, and how to ask it. */
#pragma once

#include <linux/perf_event.h>

#include "bundle/manifest.h"
#include "recorder/options.h"

#define PT_PMU_FOLDER "/sys/bus/event_source/devices/intel_pt"

/* The triple, host, kernel and CPU model. */
void machine_describe(Manifest *description);

/*
 * Chooses the event's settings, and adds them to `description`, whose TSC conversion it uses. Without PT it
 * says why.
 */
[[nodiscard]] struct error *pt_pmu_configure(const Options *options, Manifest *description,
					     struct perf_event_attr *out);

/* Fails, with the reason and the remedy, if there is no PT. */
[[nodiscard]] struct error *pt_pmu_check(void);

/* The time between MTC packets, or 0 if that is unknown or there are none. */
double mtc_period_ns(const Manifest *description);
