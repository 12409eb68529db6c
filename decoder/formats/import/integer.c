#include "decoder/formats/import/integer.h"

#include <inttypes.h>

struct error *integer_parse(const char *text, uint64_t max, uint64_t *out)
{
	g_autofree char *digits = g_strstrip(g_strdup(text));
	bool is_hex = g_ascii_strncasecmp(digits, "0x", 2) == 0;

	if ((!is_hex && digits[0] == '0' && digits[1]) ||
	    !g_ascii_string_to_unsigned(digits + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, max, out, NULL))
		return error_remedy(error_new("\"%.40s\" is not an integer from 0 to %" PRIu64, text, max),
				    "write it in decimal without leading zeros, or in hexadecimal after 0x");
	return NULL;
}
