#include "decoder/cli/stack_options.h"

#include "bundle/quantity.h"

const char *look_back_text;

struct error *look_back_parse(const struct invocation *invocation, uint64_t *out)
{
	uint64_t ns;

	if (!look_back_text || g_str_equal(look_back_text, "all")) {
		*out = look_back_text ? LOOK_BACK_ALL : LOOK_BACK_DEFAULT;
		return NULL;
	}

	struct error *err = duration_parse(look_back_text, &ns);

	if (err)
		return usage_error(error_remedy(error_context(err, "--look-back"),
						"give a time such as 50ms, or \"all\""));
	*out = timebase_ticks(&invocation->trace->timebase, ns);
	return NULL;
}

Workers *stack_workers(struct invocation *invocation)
{
	struct digester digester = stack_digester(invocation->trace, invocation->jobs);

	return invocation_workers(invocation, &digester);
}

struct error *stacks_check(const struct invocation *invocation)
{
	const Manifest *manifest = invocation->trace->manifest;

	if (manifest->traces_user || manifest->traces_kernel)
		return NULL;
	return error_remedy(
		error_new("this bundle was recorded without Intel PT, so it holds no calls or instructions"),
		"`flightpt threads` and `flightpt timeline` show who ran when");
}
