#include <inttypes.h>

#include "decoder/cli/fields.h"
#include "decoder/cli/info_coverage.h"
#include "decoder/flow/packet_clock.h"

static bool wants_coverage;

struct sizes {
	uint64_t raw_bytes[STREAM_KINDS], stored_bytes[STREAM_KINDS];
};

static struct sizes sizes_of(const Manifest *manifest)
{
	struct sizes sizes = {};

	for (size_t i = 0; i < manifest->members->len; i++) {
		const struct member *member = &g_array_index(manifest->members, struct member, i);

		sizes.raw_bytes[member->kind] += member->raw_bytes;
		sizes.stored_bytes[member->kind] += member->size_bytes;
	}
	return sizes;
}

static uint64_t window_ns(const Trace *trace)
{
	return timebase_ns(&trace->timebase, trace->manifest->end_tsc) -
	       timebase_ns(&trace->timebase, trace->manifest->start_tsc);
}

static const char *start_text(const Trace *trace, char out[WALL_TEXT_BYTES])
{
	uint64_t wall_ns;

	if (!timebase_wall_ns(&trace->timebase, trace->manifest->start_tsc, &wall_ns))
		return NULL;
	wall_format(wall_ns, out);
	return out;
}

static uint64_t mtc_period_ns(const Trace *trace)
{
	return timebase_duration_ns(
		&trace->timebase, packet_clock_for(trace->manifest, &(struct unit){}).period >> PERIOD_SHIFT);
}

static size_t state_losses(const Trace *trace)
{
	size_t count = 0;

	for (size_t i = 0; i < trace->state->len; i++)
		count += g_array_index(trace->state, struct record, i).kind == RECORD_LOSS;
	return count;
}

static void json_scalar(Output *out, const cJSON *item)
{
	if (cJSON_IsString(item))
		json_string(out, item->string, item->valuestring);
	else if (cJSON_IsBool(item))
		json_bool(out, item->string, cJSON_IsTrue(item));
	else
		json_number(out, item->string, (int64_t)item->valuedouble);
}

static void json_manifest(Output *out, const Manifest *manifest)
{
	g_autoptr(cJSON) description = manifest_describe(manifest);

	for (const cJSON *item = description->child; item; item = item->next) {
		if (!cJSON_IsObject(item)) {
			json_scalar(out, item);
			continue;
		}
		json_open(out, item->string, '{');
		for (const cJSON *inner = item->child; inner; inner = inner->next)
			json_scalar(out, inner);
		json_close(out, '}');
	}
}

static void print_json(struct invocation *invocation)
{
	const Trace *trace = invocation->trace;
	struct sizes sizes = sizes_of(trace->manifest);
	size_t cpus = trace->manifest->per_thread ? 0 : trace->lanes->len;
	char start[WALL_TEXT_BYTES];
	Output *out = invocation->out;

	json_row_begin(out);
	json_number(out, "version", FORMAT_VERSION);
	json_manifest(out, trace->manifest);
	json_number(out, "cpus", (int64_t)cpus);
	json_open(out, "cpu_list", '[');
	for (size_t i = 0; i < cpus; i++)
		json_number(out, NULL, g_array_index(trace->lanes, uint32_t, i));
	json_close(out, ']');
	json_string(out, "start_wall", start_text(trace, start));
	json_time(invocation, "start_ns", trace->manifest->start_tsc);
	json_number(out, "duration_ns", (int64_t)window_ns(trace));
	json_number(out, "resolution_ns", (int64_t)mtc_period_ns(trace));
	json_number(out, "raw_bytes", (int64_t)sizes.raw_bytes[STREAM_PT]);
	json_number(out, "stored_bytes", (int64_t)sizes.stored_bytes[STREAM_PT]);
	json_number(out, "code_bytes", (int64_t)sizes.stored_bytes[STREAM_CONTENT]);
	json_number(out, "sideband_bytes",
		    (int64_t)(sizes.stored_bytes[STREAM_STATE] + sizes.stored_bytes[STREAM_SCHEDULE]));
	json_number(out, "sideband_losses", (int64_t)state_losses(trace));
	json_row_end(out);
}

static G_GNUC_PRINTF(3, 4) void print_line(Output *out, const char *label, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!*text)
		return;
	output_name(out, label, 12);
	output_name(out, text, 0);
	output_text(out, "\n");
}

static const char *rings_text(const Manifest *manifest)
{
	if (manifest->traces_kernel)
		return manifest->traces_user ? "user and kernel" : "kernel only";
	return manifest->traces_user ? "user only" : "scheduling only";
}

static void print_time(Output *out, const Trace *trace)
{
	const Manifest *manifest = trace->manifest;
	char start[WALL_TEXT_BYTES], duration[DURATION_TEXT_BYTES];

	if (!manifest->timed) {
		print_line(out, "duration", "unknown: the trace has no time");
		return;
	}
	print_line(out, "start", "%s", start_text(trace, start) ?: "");
	print_line(out, "duration", "%s", duration_format(window_ns(trace), duration));
	if (*manifest->trigger)
		print_line(out, "trigger", "%s, at %.9fs", manifest->trigger,
			   (double)timebase_ns(&trace->timebase, manifest->trigger_tsc) / 1e9);
	if (manifest->traces_user || manifest->traces_kernel)
		print_line(out, "resolution", "%s%s",
			   mtc_period_ns(trace) ? duration_format(mtc_period_ns(trace), duration)
						: "TSC packets only",
			   manifest->pt_config & PT_CONFIG_CYC ? ", with cycle counts" : "");
	print_line(out, "TSC", "%.0f MHz; time_mult %u, time_shift %u, time_zero %" PRIu64,
		   (double)timebase_ticks(&trace->timebase, 1000000) / 1000, manifest->tsc.time_mult,
		   manifest->tsc.time_shift, manifest->tsc.time_zero);
}

static void print_size(Output *out, const char *label, uint64_t raw_bytes, uint64_t stored_bytes)
{
	g_autofree char *raw = g_format_size_full(raw_bytes, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *stored = g_format_size_full(stored_bytes, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *text = g_strdup_printf("%s, stored in %s", raw, stored);
	g_autofree char *ascii = g_str_to_ascii(text, "C");

	print_line(out, label, "%s", ascii);
}

static void print_text(Output *out, const Trace *trace)
{
	const Manifest *manifest = trace->manifest;
	struct sizes sizes = sizes_of(manifest);

	print_line(out, "source", "%s", manifest->source);
	print_line(out, "host", "%s", manifest->host);
	print_line(out, "kernel", "%s", manifest->kernel);
	print_line(out, "triple", "%s", manifest->triple);
	print_line(out, "CPU model", "%s %u/%u/%u", manifest->cpu_vendor, manifest->cpu_family,
		   manifest->cpu_model, manifest->cpu_stepping);
	print_line(out, "traced", "%s, on %u %s%s", rings_text(manifest), trace->lanes->len,
		   manifest->per_thread ? "thread" : "CPU", trace->lanes->len == 1 ? "" : "s");
	print_time(out, trace);
	print_size(out, "PT", sizes.raw_bytes[STREAM_PT], sizes.stored_bytes[STREAM_PT]);
	print_size(out, "code", sizes.raw_bytes[STREAM_CONTENT], sizes.stored_bytes[STREAM_CONTENT]);
	print_size(out, "sideband", sizes.raw_bytes[STREAM_STATE] + sizes.raw_bytes[STREAM_SCHEDULE],
		   sizes.stored_bytes[STREAM_STATE] + sizes.stored_bytes[STREAM_SCHEDULE]);
	if (state_losses(trace))
		print_line(out, "lost", "records of tasks and mappings, %zu times", state_losses(trace));
}

static struct error *info_run(struct invocation *invocation)
{
	if (wants_coverage)
		coverage_print(invocation);
	else if (invocation->json)
		print_json(invocation);
	else
		print_text(invocation->out, invocation->trace);
	return NULL;
}

const struct command info_command = {
	.name = "info",
	.arguments = "BUNDLE",
	.summary = "Describe a bundle: the machine, the time and the sizes",
	.examples = "  flightpt info app.fpt\n"
		    "  flightpt info app.fpt --coverage",
	.options =
		(const struct command_option[]){
			{ "coverage", 0, NULL, OPTION_FLAG, &wants_coverage,
			  "Account for each CPU's time: decoded, idle, or a gap and its cause" },
			{},
		},
	.run = info_run,
};
