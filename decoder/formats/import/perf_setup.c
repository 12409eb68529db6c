#include "decoder/formats/import/perf_setup.h"

#include <inttypes.h>

/* Without this bit the driver sets PT_CONFIG_BRANCH by itself. */
#define PT_CONFIG_PASS_THROUGH 1ULL
#define PT_CONFIG_NO_TNT (1ULL << 55)

static struct error *read_config(const struct perf_attr *attr, Manifest *manifest)
{
	if (!attr)
		return error_new("it lacks the attributes of its intel_pt event");
	manifest->pt_config = attr->config | (attr->config & PT_CONFIG_PASS_THROUGH ? 0 : PT_CONFIG_BRANCH);
	manifest->timed = attr->config & PT_CONFIG_TSC;
	manifest->traces_user = !(attr->flags & PERF_ATTR_EXCLUDE_USER);
	manifest->traces_kernel = !(attr->flags & PERF_ATTR_EXCLUDE_KERNEL);
	if (!(manifest->pt_config & PT_CONFIG_BRANCH) || (attr->config & PT_CONFIG_NO_TNT))
		return error_remedy(error_new("it does not hold the outcome of branches"),
				    "record without branch=0 and notnt");
	return NULL;
}

static struct error *read_clock(const uint64_t *words, struct tsc_parameters *clock)
{
	clock->ctc_numerator = words[PT_INFO_CTC_NUMERATOR];
	clock->ctc_denominator = words[PT_INFO_CTC_DENOMINATOR];
	clock->nominal_ratio = words[PT_INFO_NOMINAL_RATIO];
	if (!words[PT_INFO_HAS_TIME_ZERO])
		return NULL;
	if (words[PT_INFO_TIME_MULT] - 1 >= UINT32_MAX || words[PT_INFO_TIME_SHIFT] > TSC_MAX_SHIFT)
		return error_new("time_mult %" PRIu64 " with time_shift %" PRIu64 " is no clock",
				 words[PT_INFO_TIME_MULT], words[PT_INFO_TIME_SHIFT]);
	clock->time_mult = words[PT_INFO_TIME_MULT];
	clock->time_shift = words[PT_INFO_TIME_SHIFT];
	clock->time_zero = words[PT_INFO_TIME_ZERO];
	return NULL;
}

static struct error *check_threads_can_be_told(const uint64_t *words, const struct perf_setup *setup)
{
	if (!words[PT_INFO_PER_CPU])
		return NULL;
	if (!setup->has_clock)
		return error_remedy(
			error_new("its CPUs' traces cannot be split into threads without timestamps"),
			"record without tsc=0 and --clockid, or with --per-thread");
	if (words[PT_INFO_SWITCH_SOURCE] < PT_SWITCHES_PER_TASK)
		return error_remedy(
			error_new("its CPUs' traces cannot be split into threads without switch records"),
			"record with --switch-events (Linux 4.3 or later), or with --per-thread");
	return NULL;
}

struct error *perf_setup_read(const PerfFile *file, const struct perf_event *info, Manifest *manifest,
			      struct perf_setup *out)
{
	struct reader r = reader_over(info->body, "description of the trace");
	uint32_t type = reader_le64(&r);
	uint64_t words[PT_INFO_WORDS];

	for (size_t i = 0; i < PT_INFO_WORDS; i++)
		words[i] = reader_le64(&r);
	if (type != PERF_AUXTRACE_INTEL_PT)
		return error_new("it holds another kind of hardware trace (perf's type %u), not Intel PT",
				 type);

	struct error *err = read_config(perf_file_attr(file, words[PT_INFO_PMU_TYPE]), manifest)
				    ?: read_clock(words, &manifest->tsc);

	manifest->per_thread = !words[PT_INFO_PER_CPU];
	manifest->filtered = words[PT_INFO_FILTER_BYTES] > 0;
	*out = (struct perf_setup){
		.known = true,
		.snapshot = words[PT_INFO_SNAPSHOT],
		.has_clock = manifest->timed && words[PT_INFO_HAS_TIME_ZERO],
		.cpu_wide_switches = words[PT_INFO_SWITCH_SOURCE] == PT_SWITCHES_CPU_WIDE,
	};
	return err ?: check_threads_can_be_told(words, out);
}

/* "GenuineIntel,6,78,3" */
static void read_cpuid(Manifest *manifest, const char *text)
{
	g_auto(GStrv) fields = g_strsplit(text, ",", 4);

	if (g_strv_length(fields) < 4)
		return;
	manifest_set(&manifest->cpu_vendor, fields[0]);
	manifest->cpu_family = g_ascii_strtoull(fields[1], NULL, 10);
	manifest->cpu_model = g_ascii_strtoull(fields[2], NULL, 10);
	manifest->cpu_stepping = g_ascii_strtoull(fields[3], NULL, 10);
}

void perf_setup_take_feature(Manifest *manifest, enum perf_feature id, struct bytes feature)
{
	struct reader r = reader_over(feature, "feature");

	reader_le32(&r); /* the string's size with its padding */
	if (id == PERF_FEATURE_HOSTNAME)
		manifest_set(&manifest->host, reader_string(&r));
	else if (id == PERF_FEATURE_OSRELEASE)
		manifest_set(&manifest->kernel, reader_string(&r));
	else if (id == PERF_FEATURE_CPUID)
		read_cpuid(manifest, reader_string(&r));
	else if (id == PERF_FEATURE_ARCH &&
		 g_regex_match_simple("^i[3-6]86$", reader_string(&r), G_REGEX_RAW, 0))
		manifest_set(&manifest->triple, "i386-unknown-linux-gnu");
}
