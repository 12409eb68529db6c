#include <stdio.h>

#include "recorder/commands.h"
#include "recorder/control.h"
#include "recorder/status_report.h"

struct metric {
	const char *key;
	bool is_counter;
	const char *help;
};

static const struct metric machine_metrics[] = {
	{ "uptime_seconds", false, "Time since this epoch began" },
	{ "ring_size_bytes", false, "The most that the ring may take up" },
	{ "ring_used_bytes", false, "What the ring takes up" },
	{ "code_bytes", false, "The part of the ring that is code" },
	{ "written_bytes", true, "Bytes written to the ring" },
	{ "failed_writes", true, "Chunks that could not be written" },
	{ "state_losses", true, "Times that forks, execs or mappings were lost" },
	{ "missing_images", false, "Files in use whose code could not be captured" },
	{ "cpu_seconds", true, "CPU time that the recorder has used" },
	{ "resident_bytes", false, "The recorder's resident memory" },
	{},
};

static const struct metric cpu_metrics[] = {
	{ "history_seconds", false, "How far back the CPU's record goes" },
	{ "raw_bytes", true, "Trace that the CPU wrote" },
	{ "stored_bytes", true, "Compressed trace written to the ring" },
	{ "switches", true, "Context switches recorded" },
	{ "trace_losses", true, "Times that the trace buffer was full" },
	{ "schedule_losses", true, "Times that switches were lost" },
	{ "shed_segments", true, "Trace segments dropped to keep the CPU budget" },
	{},
};

static const char *word(const cJSON *object, const char *key)
{
	return cJSON_GetStringValue(cJSON_GetObjectItem(object, key)) ?: "";
}

static bool is_recording(const cJSON *status)
{
	return cJSON_IsTrue(cJSON_GetObjectItem(status, "recording"));
}

static char *metric_introduce(const struct metric *metric)
{
	char *name = g_strconcat("flightpt_", metric->key, metric->is_counter ? "_total" : "", NULL);

	printf("# HELP %s %s.\n# TYPE %s %s\n", name, metric->help, name,
	       metric->is_counter ? "counter" : "gauge");
	return name;
}

/* Without a recorder this still prints flightpt_recording, so that an alert can fire. */
static void prometheus_print(const cJSON *status)
{
	g_autofree char *up =
		metric_introduce(&(struct metric){ "recording", false, "Whether the recorder is recording" });
	const cJSON *cpu;

	printf("%s %d\n", up, is_recording(status));
	for (const struct metric *metric = machine_metrics; status && metric->key; metric++) {
		g_autofree char *name = metric_introduce(metric);

		printf("%s %.15g\n", name, status_number(status, metric->key));
	}
	for (const struct metric *metric = cpu_metrics; status && metric->key; metric++) {
		g_autofree char *name = metric_introduce(metric);

		cJSON_ArrayForEach (cpu, cJSON_GetObjectItem(status, "cpus"))
			printf("%s{cpu=\"%.0f\"} %.15g\n", name, status_number(cpu, "cpu"),
			       status_number(cpu, metric->key));
	}
}

static double mebibytes(const cJSON *object, const char *key)
{
	return status_number(object, key) / (1 << 20);
}

static void text_print(const cJSON *status)
{
	const cJSON *cpu;

	printf("%s (%s) for %.0f s, as pid %.0f\n", is_recording(status) ? "Recording" : "Failing to record",
	       word(status, "mode"), status_number(status, "uptime_seconds"), status_number(status, "pid"));
	printf("Ring:     %s, %.1f of %.1f MiB, of which %.1f MiB is code\n", word(status, "ring"),
	       mebibytes(status, "ring_used_bytes"), mebibytes(status, "ring_size_bytes"),
	       mebibytes(status, "code_bytes"));
	printf("Recorder: %.1f%% of one CPU lately, %.1f s in all, %.1f MiB of memory\n",
	       100 * status_number(status, "cpu_cores"), status_number(status, "cpu_seconds"),
	       mebibytes(status, "resident_bytes"));
	printf("Trouble:  %.0f failed writes, %.0f losses of tasks or mappings, %.0f files not captured\n\n",
	       status_number(status, "failed_writes"), status_number(status, "state_losses"),
	       status_number(status, "missing_images"));
	puts(" CPU  STATE        HISTORY   RAW MiB/s  STORED MiB/s  SWITCHES/s  LOSSES      SHED");
	cJSON_ArrayForEach (cpu, cJSON_GetObjectItem(status, "cpus"))
		printf("%4.0f  %-10s %7.1f s %11.2f %13.2f %11.0f %7.0f %9.0f\n", status_number(cpu, "cpu"),
		       word(cpu, "state"), status_number(cpu, "history_seconds"),
		       mebibytes(cpu, "raw_bytes_per_second"), mebibytes(cpu, "stored_bytes_per_second"),
		       status_number(cpu, "switches_per_second"),
		       status_number(cpu, "trace_losses") + status_number(cpu, "schedule_losses"),
		       status_number(cpu, "shed_segments"));
}

struct error *status_main(const Options *options)
{
	g_autoptr(cJSON) status = NULL;
	struct error *err = control_ask(options->ring ?: DEFAULT_RING,
					(struct request){ .kind = REQUEST_STATUS }, -1, &status);

	if (options->prometheus) {
		prometheus_print(status);
	} else if (options->json) {
		g_autofree char *text = status ? cJSON_PrintUnformatted(status) : NULL;

		puts(text ?: "{\"recording\":false}");
	} else if (status) {
		text_print(status);
	}
	return err
		       ?: is_recording(status)
			  ? NULL
			  : error_new("the recorder cannot write to its ring; its log says why");
}
