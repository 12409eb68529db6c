#include <inttypes.h>

#include "decoder/analysis/agreement.h"
#include "decoder/cli/command.h"

static double fast_share(const struct flow_statistics *statistics)
{
	return statistics->segments ? 1 - (double)statistics->libipt_segments / (double)statistics->segments
				    : 1;
}

static void print_json(Output *out, const struct agreement *agreement, char **damage)
{
	json_row_begin(out);
	json_bool(out, "ok", !*damage && !agreement->differing_units);
	json_number(out, "segments", (int64_t)agreement->statistics.segments);
	json_number(out, "libipt_segments", (int64_t)agreement->statistics.libipt_segments);
	json_key(out, "fast_path_share");
	output_printf(out, "%.6f", fast_share(&agreement->statistics));
	json_number(out, "instructions", (int64_t)agreement->instructions);
	json_open(out, "differences", '[');
	for (size_t i = 0; i < agreement->differences->len; i++)
		json_string(out, NULL, agreement->differences->pdata[i]);
	json_close(out, ']');
	json_open(out, "damage", '[');
	for (; *damage; damage++)
		json_string(out, NULL, *damage);
	json_close(out, ']');
	json_row_end(out);
}

static void print_text(Output *out, const struct agreement *agreement, char **damage)
{
	output_printf(out, "checksums     %s\n", *damage ? "damaged" : "all sound");
	output_printf(out, "segments      %" PRIu64 ", %.2f%% on the fast path\n",
		      agreement->statistics.segments, 100 * fast_share(&agreement->statistics));
	output_printf(out, "instructions  %" PRIu64 "\n", agreement->instructions);
	output_printf(out, "libipt        %s\n", agreement->differing_units ? "disagrees" : "agrees");
	for (size_t i = 0; i < agreement->differences->len; i++)
		output_printf(out, "  %s\n", (const char *)agreement->differences->pdata[i]);
}

static struct error *verify_run(struct invocation *invocation)
{
	struct digester digester = agreement_digester(invocation->trace);
	g_autoptr(Workers) workers = invocation_workers(invocation, &digester);
	struct agreement agreement = agreement_check(workers, &invocation->selection);
	uint64_t differing_units = agreement.differing_units;

	bundle_check(invocation->trace->bundle);

	g_auto(GStrv) damage = bundle_damage(invocation->trace->bundle);

	(invocation->json ? print_json : print_text)(invocation->out, &agreement, damage);
	agreement_clear(&agreement);
	if (*damage)
		return error_new("%s is damaged", invocation->bundle_path);
	if (differing_units)
		return error_new("the walker and libipt disagree on %" PRIu64 " chunks", differing_units);
	return NULL;
}

const struct command verify_command = {
	.name = "verify",
	.arguments = "BUNDLE",
	.summary = "Check every checksum, and hold the fast decoder against libipt",
	.examples = "  flightpt verify app.fpt",
	.run = verify_run,
};
