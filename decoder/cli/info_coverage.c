#include "decoder/cli/info_coverage.h"

#include <inttypes.h>

#include "decoder/analysis/coverage.h"
#include "decoder/cli/fields.h"

static uint64_t total_ns(const struct lane_coverage *lane)
{
	uint64_t total = lane->decoded_ns + lane->idle_ns;

	for (int cause = 0; cause < GAP_CAUSES; cause++)
		total += lane->gap_ns[cause];
	return total;
}

static void json_by_cause(Output *out, const char *key, const struct lane_coverage *lane,
			  const uint64_t *values)
{
	json_open(out, key, '{');
	for (int cause = 0; cause < GAP_CAUSES; cause++)
		if (lane->gap_ns[cause] || lane->gaps[cause])
			json_number(out, gap_cause_name(cause), (int64_t)values[cause]);
	json_close(out, '}');
}

static void print_json(struct invocation *invocation, const struct lane_coverage *lane)
{
	Output *out = invocation->out;

	json_row_begin(out);
	json_cpu(invocation, lane->lane);
	json_number(out, "total_ns", (int64_t)total_ns(lane));
	json_number(out, "decoded_ns", (int64_t)lane->decoded_ns);
	json_number(out, "idle_ns", (int64_t)lane->idle_ns);
	json_by_cause(out, "gap_ns", lane, lane->gap_ns);
	json_by_cause(out, "gaps", lane, lane->gaps);
	json_number(out, "time_corrections", (int64_t)lane->statistics.time_corrections);
	json_number(out, "skipped_bytes", (int64_t)lane->statistics.skipped_bytes);
	json_row_end(out);
}

static void print_share(Output *out, const char *name, uint64_t ns, uint64_t total, uint64_t gaps)
{
	char duration[DURATION_TEXT_BYTES];

	output_printf(out, "  %-14s%10s %6.2f%%", name, duration_format(ns, duration),
		      total ? 100 * (double)ns / (double)total : 0);
	if (gaps)
		output_printf(out, "  %" PRIu64 " gap%s", gaps, gaps == 1 ? "" : "s");
	output_text(out, "\n");
}

static void print_text(struct invocation *invocation, const struct lane_coverage *lane)
{
	uint64_t total = total_ns(lane);
	Output *out = invocation->out;

	output_printf(out, "%s %u\n", invocation->trace->manifest->per_thread ? "Thread trace" : "CPU",
		      lane->lane);
	print_share(out, "decoded", lane->decoded_ns, total, 0);
	print_share(out, "idle", lane->idle_ns, total, 0);
	for (int cause = 0; cause < GAP_CAUSES; cause++)
		if (lane->gap_ns[cause] || lane->gaps[cause])
			print_share(out, gap_cause_name(cause), lane->gap_ns[cause], total,
				    lane->gaps[cause]);
	if (lane->statistics.skipped_bytes)
		output_printf(out, "  %" PRIu64 " bytes were skipped on the way to a PSB\n",
			      lane->statistics.skipped_bytes);
	if (lane->statistics.time_corrections)
		output_printf(out, "  %" PRIu64 " times were corrected, so as not to go back\n",
			      lane->statistics.time_corrections);
}

static void print_images(Output *out, const GPtrArray *images)
{
	if (images->len)
		output_text(out, "Missing or wrong code\n");
	for (size_t i = 0; i < images->len; i++) {
		g_autofree char *text = image_describe(images->pdata[i]);

		output_spaces(out, 2);
		output_name(out, text, 0);
		output_text(out, "\n");
	}
}

void coverage_print(struct invocation *invocation)
{
	g_autoptr(Workers) workers = invocation_workers(invocation, NULL);
	struct coverage coverage = coverage_measure(workers, &invocation->selection);

	for (size_t i = 0; i < coverage.lanes->len; i++)
		(invocation->json ? print_json : print_text)(
			invocation, &g_array_index(coverage.lanes, struct lane_coverage, i));
	if (!invocation->json)
		print_images(invocation->out, coverage.bad_images);
	coverage_clear(&coverage);
}
