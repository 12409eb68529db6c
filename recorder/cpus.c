#include "recorder/cpus.h"

#include "recorder/kernel_file.h"

static bool cpu_parse(char *text, guint64 *out)
{
	return g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, MAX_CPUS - 1, out, NULL);
}

static bool range_add(const char *range, struct cpus *cpus)
{
	g_auto(GStrv) ends = g_strsplit(range, "-", 2);
	guint64 first, last;

	if (!ends[0] || !cpu_parse(ends[0], &first) || !cpu_parse(ends[1] ?: ends[0], &last) || last < first)
		return false;
	while (first <= last)
		cpus_add(cpus, first++);
	return true;
}

struct error *cpus_parse(const char *list, struct cpus *out)
{
	g_auto(GStrv) ranges = g_strsplit(list, ",", 0);
	bool sound = ranges[0];

	*out = (struct cpus){};
	for (char **range = ranges; sound && *range; range++)
		sound = range_add(*range, out);
	if (sound)
		return NULL;
	return error_remedy(error_new("\"%s\" is not a list of CPUs", list),
			    "write numbers and ranges, such as 0-3,8");
}

struct error *cpus_of_machine(const char *which, struct cpus *out)
{
	g_autofree char *list = kernel_file_text("/sys/devices/system/cpu/%s", which);

	if (!list)
		return error_remedy(error_new("cannot read /sys/devices/system/cpu/%s", which), "mount /sys");
	return cpus_parse(list, out);
}

unsigned cpus_allowed_count(void)
{
	struct cpus allowed = {};

	sched_getaffinity(0, sizeof(allowed), allowed.bits);
	return cpus_count(&allowed);
}
