#include "recorder/status_report.h"

#include <math.h>

#include "bundle/text.h"
#include "recorder/kernel_file.h"
#include "recorder/pt_pmu.h"

static void add_number(cJSON *object, const char *key, double value)
{
	cJSON_AddNumberToObject(object, key, round(value * 1000) / 1000);
}

static void add_count(cJSON *object, const char *key, uint64_t value)
{
	cJSON_AddNumberToObject(object, key, (double)value);
}

static uint64_t resident_bytes(void)
{
	g_autofree char *pages = kernel_file_text("/proc/self/statm");
	const char *resident = pages ? strchr(pages, ' ') : NULL;

	return resident ? g_ascii_strtoull(resident, NULL, 10) * PAGE_BYTES : 0;
}

static const char *lane_state(const struct lane_figures *lane)
{
	return !lane->online   ? "offline"
	       : !lane->traced ? "scheduling"
	       : lane->tracing ? "tracing"
			       : "failing";
}

static cJSON *lane_report(const struct lane_figures *lane, const Manifest *description,
			  const struct recording_figures *all)
{
	uint64_t oldest_tsc = MAX(MAX(description->start_tsc, all->ring.oldest_tsc), lane->oldest_tsc);
	cJSON *report = cJSON_CreateObject();

	add_count(report, "cpu", lane->cpu);
	cJSON_AddStringToObject(report, "state", lane_state(lane));
	add_number(report, "history_seconds", tsc_seconds(&description->tsc, oldest_tsc, all->now_tsc));
	add_number(report, "raw_bytes_per_second", round(lane->raw.per_second));
	add_number(report, "stored_bytes_per_second", round(lane->stored.per_second));
	add_number(report, "switches_per_second", round(lane->switches.per_second));
	add_count(report, "raw_bytes", lane->pt.traced_bytes);
	add_count(report, "stored_bytes", lane->pt.stored_bytes);
	add_count(report, "switches", lane->schedule.switches);
	add_count(report, "trace_losses", lane->buffer_losses);
	add_count(report, "schedule_losses", lane->schedule.losses);
	add_count(report, "shed_segments", lane->pt.shed_segments);
	return report;
}

cJSON *status_report(Recording *recording, const Options *options, const char *ring_path)
{
	const Manifest *description = recording_description(recording);
	struct recording_figures figures = recording_figures(recording);
	g_autoptr(GArray) lanes = figures.lanes;
	g_autofree char *ring = text_printable(ring_path);
	cJSON *report = cJSON_CreateObject();

	cJSON_AddBoolToObject(report, "recording", !figures.ring.failing);
	cJSON_AddStringToObject(report, "mode",
				options->no_pt	     ? "no-pt"
				: options->overwrite ? "overwrite"
						     : "streaming");
	cJSON_AddStringToObject(report, "ring", ring);
	add_count(report, "pid", getpid());
	add_number(report, "uptime_seconds",
		   tsc_seconds(&description->tsc, description->start_tsc, figures.now_tsc));
	cJSON_AddNumberToObject(report, "resolution_seconds", round(mtc_period_ns(description)) / 1e9);
	add_count(report, "ring_size_bytes", figures.ring.size_bytes);
	add_count(report, "ring_used_bytes", figures.ring.used_bytes);
	add_count(report, "code_bytes", figures.ring.code_bytes);
	add_count(report, "written_bytes", figures.ring.written_bytes);
	add_count(report, "failed_writes", figures.ring.failed_writes);
	add_count(report, "state_losses", figures.state.losses);
	add_count(report, "missing_images", figures.state.missing_images);
	add_number(report, "cpu_seconds", (double)clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e9);
	add_number(report, "cpu_cores", figures.cpu_cores);
	add_count(report, "resident_bytes", resident_bytes());

	cJSON *cpus = cJSON_AddArrayToObject(report, "cpus");

	for (size_t i = 0; i < lanes->len; i++)
		cJSON_AddItemToArray(cpus, lane_report(&g_array_index(lanes, struct lane_figures, i),
						       description, &figures));
	return report;
}
