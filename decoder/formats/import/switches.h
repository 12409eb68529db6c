/* Makes one CPU's schedule from perf's records, which report each switch twice: going out, and coming in. */
#pragma once

#include "decoder/formats/draft.h"
#include "decoder/formats/import/perf_event.h"

struct switches {
	Draft *draft;
	uint32_t cpu;
	struct running_record current;
	struct record leaving; /* an out record that waits for its in record, if its kind is set */
	uint64_t last_tsc;
	uint64_t stops, stops_in_switches; /* of the trace */
};

struct switches switches_start(Draft *draft, uint32_t cpu);
/* Takes the CPU's identified records in their order; an EXIT only where switches are recorded per task. */
void switches_take(struct switches *switches, const struct perf_event *event);
void switches_finish(struct switches *switches);
