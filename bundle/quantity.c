#include "bundle/quantity.h"

#include <string.h>

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit duration_units[] = {
	{ "ns", 1 },	      { "us", 1000 },	      { "µs", 1000 },
	{ "μs", 1000 },	      { "ms", 1000000 },      { "s", 1000000000 },
	{ "m", 60000000000 }, { "min", 60000000000 }, { "h", 3600000000000 },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "", 1 },
	{ "B", 1 },
	{ "K", 1ULL << 10 },
	{ "KB", 1ULL << 10 },
	{ "KiB", 1ULL << 10 },
	{ "M", 1ULL << 20 },
	{ "MB", 1ULL << 20 },
	{ "MiB", 1ULL << 20 },
	{ "G", 1ULL << 30 },
	{ "GB", 1ULL << 30 },
	{ "GiB", 1ULL << 30 },
	{ "T", 1ULL << 40 },
	{ "TB", 1ULL << 40 },
	{ "TiB", 1ULL << 40 },
	{ NULL, 0 },
};

/* Integer arithmetic, so that a time copied from the output names the very same nanosecond. */
static bool quantity_parse(const char *typed, const struct unit *units, uint64_t *out)
{
	g_autofree char *copy = g_strdup(typed);
	const char *text = g_strstrip(copy);
	unsigned __int128 digits = 0, divisor = 1;
	bool in_fraction = false;
	int count = 0;

	for (; g_ascii_isdigit(*text) || (*text == '.' && !in_fraction); text++) {
		if (*text == '.') {
			in_fraction = true;
			continue;
		}
		digits = digits * 10 + (*text - '0');
		divisor *= in_fraction ? 10 : 1;
		count++;
	}
	text += strspn(text, " ");
	while (units->name && g_ascii_strcasecmp(units->name, text) != 0)
		units++;
	if (count == 0 || count > 24 || (!units->name && (digits || *text)))
		return false;
	*out = digits * units->scale / divisor;
	return digits * units->scale / divisor <= INT64_MAX;
}

struct error *duration_parse(const char *text, uint64_t *out_ns)
{
	if (quantity_parse(text, duration_units, out_ns))
		return NULL;
	return error_remedy(error_new("\"%s\" is not a duration", text),
			    "write a number and one of ns, us, ms, s, m and h, such as 250us or 1.5s");
}

struct error *size_parse(const char *text, uint64_t *out_bytes)
{
	if (quantity_parse(text, size_units, out_bytes))
		return NULL;
	return error_remedy(error_new("\"%s\" is not a size", text),
			    "write a number of bytes, or add K, M, G or T, such as 512M");
}
