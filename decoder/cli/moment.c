#include "bundle/quantity.h"
#include "decoder/cli/command.h"

static struct error *offset_parse(const Trace *trace, uint64_t base_tsc, const char *text, uint64_t *out_tsc)
{
	uint64_t ns = 0, base_ns = timebase_ns(&trace->timebase, MAX(base_tsc, trace->manifest->origin_tsc));

	text += strspn(text, " ");
	if (*text && *text != '+' && *text != '-')
		return error_new("\"%s\" is not an offset, such as -3ms or +1s", text);

	struct error *err = *text ? duration_parse(text + 1, &ns) : NULL;

	*out_tsc = !*text ? base_tsc
			  : timebase_tsc(&trace->timebase,
					 *text == '+' ? base_ns + ns : base_ns - MIN(ns, base_ns));
	return err;
}

/* A time of day is on the day that brings it nearest to the bundle. */
static GDateTime *nearest_day(const char *time_of_day, uint64_t start_wall_ns, GTimeZone *zone)
{
	g_autoptr(GDateTime) start =
		g_date_time_new_from_unix_local((int64_t)(start_wall_ns / NS_PER_SECOND));
	g_autofree char *date = g_date_time_format(start, "%F");
	g_autofree char *text = g_strconcat(date, "T", time_of_day, NULL);
	g_autoptr(GDateTime) same_day = g_date_time_new_from_iso8601(text, zone);

	if (!same_day)
		return NULL;

	GTimeSpan ahead = g_date_time_difference(same_day, start);

	return g_date_time_add_days(same_day, (ahead < -G_TIME_SPAN_DAY / 2) - (ahead > G_TIME_SPAN_DAY / 2));
}

/* GLib keeps only microseconds, so the fraction is taken out and read apart. */
static bool wall_parse(const char *text, uint64_t start_wall_ns, uint64_t *out_ns)
{
	size_t whole = strcspn(text, ".,"), digits = text[whole] ? strspn(text + whole + 1, "0123456789") : 0;
	const char *zone_text = text + whole + (text[whole] != '\0') + digits;
	g_autofree char *seconds =
		g_strdup_printf("%.*s%s", (int)whole, text, zone_text + strspn(zone_text, " "));
	g_autoptr(GTimeZone) zone = g_time_zone_new_local();
	g_autoptr(GDateTime) time =
		g_date_time_new_from_iso8601(seconds, zone) ?: nearest_day(seconds, start_wall_ns, zone);

	if (!time || g_date_time_to_unix(time) < 0)
		return false;
	*out_ns = g_date_time_to_unix(time) * NS_PER_SECOND;
	for (uint64_t i = 0, scale = NS_PER_SECOND / 10; i < digits && scale; i++, scale /= 10)
		*out_ns += (text[whole + 1 + i] - '0') * scale;
	return true;
}

static struct error *wall_moment_parse(const Trace *trace, const char *text, uint64_t *out_tsc)
{
	uint64_t start_wall_ns, wall_ns;

	if (!timebase_wall_ns(&trace->timebase, trace->manifest->start_tsc, &start_wall_ns))
		return error_remedy(error_new("this bundle holds no wall-clock time"),
				    "give a time from its start, such as 3ms");
	if (!wall_parse(text, start_wall_ns, &wall_ns))
		return error_remedy(error_new("\"%s\" is not a wall-clock time", text),
				    "write 13:07:59.25 or 2027-01-02T13:07:59.25, in local time or with Z or "
				    "+01:00 after it");
	timebase_tsc_of_wall(&trace->timebase, wall_ns, out_tsc);
	return NULL;
}

static struct error *any_moment_parse(const Trace *trace, const char *text, uint64_t *out_tsc)
{
	const Manifest *manifest = trace->manifest;
	uint64_t ns = 0;

	if (g_str_has_prefix(text, "end"))
		return offset_parse(trace, manifest->end_tsc, text + strlen("end"), out_tsc);
	if (!manifest->timed)
		return error_new("this trace has no time");
	if (g_str_has_prefix(text, "trigger") && !manifest->trigger_tsc)
		return error_new("this bundle has no trigger");
	if (g_str_has_prefix(text, "trigger"))
		return offset_parse(trace, manifest->trigger_tsc, text + strlen("trigger"), out_tsc);
	if (strchr(text, ':'))
		return wall_moment_parse(trace, text, out_tsc);

	struct error *err = duration_parse(text, &ns);

	*out_tsc = timebase_tsc(&trace->timebase, ns);
	return err;
}

struct error *moment_parse(const Trace *trace, const char *text, uint64_t *out_tsc)
{
	return usage_error(any_moment_parse(trace, text, out_tsc));
}
