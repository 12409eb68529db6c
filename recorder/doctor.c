#include <stdio.h>

#include "recorder/commands.h"
#include "recorder/output.h"
#include "recorder/pt_pmu.h"
#include "recorder/recorder.h"
#include "recorder/self_test.h"
#include "recorder/status_report.h"

#define DEFAULT_TRIAL_NS NS_PER_SECOND
#define SELF_TEST_BUNDLE "flightpt-self-test.fpt"
#define MIB (1024.0 * 1024.0)
/* The span that is being evicted, on average, and the slack. */
#define USABLE_SHARE 0.95

static double growth(const cJSON *before, const cJSON *after, const char *key)
{
	return (status_number(after, key) - status_number(before, key)) /
	       (status_number(after, "uptime_seconds") - status_number(before, "uptime_seconds"));
}

static void settings_print(const cJSON *status, const Options *options)
{
	g_autoptr(Manifest) machine = manifest_new();

	machine_describe(machine);
	printf("This machine can record: %s %u/%u/%u, %d CPUs, Linux %s\n", machine->cpu_vendor,
	       machine->cpu_family, machine->cpu_model, machine->cpu_stepping,
	       cJSON_GetArraySize(cJSON_GetObjectItem(status, "cpus")), machine->kernel);
	printf("Traced:    %s\n", options->user ? "user code" : "user and kernel code");
	if (status_number(status, "resolution_seconds") > 0)
		printf("Timing:    every %.2f us%s\n", status_number(status, "resolution_seconds") * 1e6,
		       options->resolution_ns == RESOLUTION_CYCLE ? ", and in cycles" : "");
	else
		puts("Timing:    coarse; this CPU has no MTC, so with --user many owners will be unknown");
}

static void rates_print(const cJSON *before, const cJSON *after, const Options *options)
{
	double seconds = status_number(after, "uptime_seconds") - status_number(before, "uptime_seconds");
	double code_bytes = status_number(after, "code_bytes"),
	       stored_rate = growth(before, after, "written_bytes");
	double raw_rate = 0, busiest_rate = 1;
	const cJSON *cpu;

	cJSON_ArrayForEach (cpu, cJSON_GetObjectItem(after, "cpus")) {
		raw_rate += status_number(cpu, "raw_bytes") / seconds;
		busiest_rate = MAX(busiest_rate, status_number(cpu, "raw_bytes") / seconds);
	}
	printf("Rate:      %.2f MiB/s of trace, %.2f MiB/s stored, over %.1f s of the present load\n",
	       raw_rate / MIB, stored_rate / MIB, seconds);
	printf("Cost:      %.1f%% of one CPU\n", 100 * growth(before, after, "cpu_seconds"));
	printf("Code:      %.1f MiB; %.0f files could not be captured\n", code_bytes / MIB,
	       status_number(after, "missing_images"));
	printf("History:   %.1f s in a ring of %.0f MiB\n",
	       MAX((double)options->size_bytes * USABLE_SHARE - code_bytes, 0) / MAX(stored_rate, 1),
	       (double)options->size_bytes / MIB);
	printf("           %.2f s on the busiest CPU with --overwrite and a buffer of %.1f MiB\n",
	       (double)options->buffer_bytes / busiest_rate, (double)options->buffer_bytes / MIB);
}

static struct error *trial_record(const Options *options, Output *output, pid_t *out_loop_pid)
{
	g_autoptr(Recorder) recorder = NULL;
	g_autoptr(Excerpt) excerpt = NULL;
	double seconds = 0;
	struct error *err = recorder_start(options, NULL, NULL, NULL, &recorder);

	if (err)
		return err;

	g_autoptr(cJSON) before = recorder_status(recorder);

	if (options->self_test)
		err = self_test_run(out_loop_pid);
	else
		g_usleep((options->for_ns ?: DEFAULT_TRIAL_NS) / 1000);
	err = err
		      ?: recorder_snapshot(recorder, &(struct snapshot_request){ .is_final = true }, &excerpt,
					   &seconds);
	if (err)
		return err;

	g_autoptr(cJSON) after = recorder_status(recorder);

	settings_print(after, options);
	if (!options->self_test)
		rates_print(before, after, options);
	return output ? output_save(output, excerpt, seconds) : NULL;
}

struct error *doctor_main(const Options *options)
{
	const char *bundle = options->output ?: options->self_test ? SELF_TEST_BUNDLE : NULL;
	g_autoptr(Output) output = NULL;
	pid_t loop_pid = 0;
	struct error *err = recording_check(options) ?: bundle ? output_open(bundle, &output) : NULL;

	err = err ?: trial_record(options, output, &loop_pid);
	return err ?: options->self_test ? self_test_check(bundle, loop_pid) : NULL;
}
