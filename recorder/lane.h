/* The thread that records one CPU: its schedule and, if it is traced, its PT. It follows the CPU off and on
 * line. */
#pragma once

#include "recorder/probes.h"
#include "recorder/pt_event.h"
#include "recorder/rate.h"
#include "recorder/schedule_writer.h"
#include "recorder/worker.h"

typedef struct Lane Lane;

/* Shared by all lanes, and outlives them. */
struct lane_setup {
	Ring *ring;
	Probes *probes;
	Timebase *timebase;
	struct pt_setup pt;
	struct cpu_budget *budget; /* or NULL */
};

/*
 * Starts the thread, which opens the CPU's events at its first tick and keeps trying. With `at_once` they are
 * opened now, or this fails. PT stays off until ORDER_START.
 */
[[nodiscard]] struct error *lane_open(const struct lane_setup *setup, unsigned cpu, bool traced, bool at_once,
				      Lane **out);
void lane_free(Lane *lane);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lane, lane_free)

Worker *lane_worker(Lane *lane);

struct lane_figures {
	unsigned cpu;
	bool online, traced, tracing;
	struct pt_figures pt;
	struct schedule_figures schedule;
	uint64_t buffer_losses;
	uint64_t oldest_tsc; /* in an overwriting buffer, roughly; otherwise 0 */
	struct rate raw, stored, switches;
};

/* As of the last tick or flush. Any thread. */
struct lane_figures lane_figures(Lane *lane);
