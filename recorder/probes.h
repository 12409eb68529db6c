/* The BPF programs, and the perf buffers through which they report. */
#pragma once

#include "bpf/events.h"
#include "recorder/timebase.h"

typedef struct Probes Probes;

/* Loads and attaches them, with what `triggers` need. Attaching and freeing patch the kernel's text. */
[[nodiscard]] struct error *probes_open(const GPtrArray *triggers, Probes **out);
void probes_free(Probes *probes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Probes, probes_free)

/* Opens a CPU's buffer for an outlet, in place of any earlier one. `attr` can ask for more records. Any
 * thread. */
[[nodiscard]] struct error *probes_connect(Probes *probes, enum outlet outlet, unsigned cpu,
					   struct perf_event_attr attr, size_t data_bytes, PerfBuffer **out);

enum cpu_state {
	CPU_ANSWERS,
	CPU_OFFLINE,
	CPU_SILENT, /* it is online, but has no buffer that works: going offline ends one for good */
};

/* Has a CPU report to an outlet, after all that it has done so far. Any thread. */
enum cpu_state probes_roll_call(Probes *probes, enum outlet outlet, unsigned cpu);

/* The oldest process that has the same root folder as `pid`, which may be gone; or 0 if unknown. Any thread.
 */
int32_t probes_elder(Probes *probes, int32_t pid);
