/* The container of a perf.data: its header, attributes and features, and its records, decompressed. */
#pragma once

#include "decoder/formats/import/input.h"
#include "decoder/formats/import/perf_event.h"

typedef struct PerfFile PerfFile;

struct perf_attr {
	uint32_t type;
	uint64_t config, sample_type, flags;
};

/* What the callbacks are given lasts for the call, except `trace` and `feature`, which lie in the input. */
struct perf_visitor {
	struct error *(*record)(void *context, struct perf_event *event);
	struct error *(*trace)(void *context, const struct perf_event *event, struct bytes trace);
	void (*feature)(void *context, enum perf_feature id, struct bytes feature);
	void *context;
};

/* Borrows `input`. */
PerfFile *perf_file_new(Input *input);
void perf_file_free(PerfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfFile, perf_file_free)

/* Visits the features, then the records. A file that is cut short gives what it has. */
[[nodiscard]] struct error *perf_file_read(PerfFile *file, const struct perf_visitor *visitor);

/* Whether the reading ended before the recording did. */
bool perf_file_is_cut_short(const PerfFile *file);

/* The first event of this PMU among those seen so far, or NULL. */
const struct perf_attr *perf_file_attr(const PerfFile *file, uint64_t pmu_type);

/* The sample type of the event that wrote a kernel record, for perf_event_identify(). */
uint64_t perf_file_sample_type(const PerfFile *file, const struct perf_event *event);
