/* What a perf.data says of the machine and of how it was traced. */
#pragma once

#include "bundle/manifest.h"
#include "decoder/formats/import/perf_file.h"

struct perf_setup {
	bool known;
	bool snapshot;
	bool has_clock; /* the times of records convert to TSC */
	bool cpu_wide_switches;
};

/* Reads an AUXTRACE_INFO record. Refuses, with the remedy, a recording that cannot be decoded. */
[[nodiscard]] struct error *perf_setup_read(const PerfFile *file, const struct perf_event *info,
					    Manifest *manifest, struct perf_setup *out);

/* Takes the features that describe the machine, and ignores others. */
void perf_setup_take_feature(Manifest *manifest, enum perf_feature id, struct bytes feature);
