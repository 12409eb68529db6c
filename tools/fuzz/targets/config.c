/* The recorder's configuration, with its sizes, durations, CPU lists and triggers. */
#include "recorder/options.h"
#include "tools/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Options) options = options_new();

	error_free(options_parse_config(options, (struct bytes){ data, size }));
	return 0;
}
