#include "recorder/pt_pmu.h"

#include <cpuid.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "recorder/kernel_file.h"
#include "recorder/log.h"

#define CAPS_FOLDER PT_PMU_FOLDER "/caps"
/* Without this bit the driver decides about branch tracing. */
#define PT_CONFIG_PASSTHROUGH 1
#define PERIODS 16
/* 0.3 us on most parts. */
#define DEFAULT_MTC_PERIOD 3
/* 2 KiB, the shortest: each of the recorder's own time slices keeps a segment, and each gap costs one. */
#define PSB_PERIOD 0
#define CPUID_1_HYPERVISOR (1U << 31)
#define CPUID_7_INTEL_PT (1U << 25)
#define WITHOUT_PT "; --no-pt records scheduling alone here"

struct cpuid {
	uint32_t eax, ebx, ecx, edx;
};

static struct cpuid cpuid(unsigned leaf)
{
	struct cpuid out = {};

	__get_cpuid_count(leaf, 0, &out.eax, &out.ebx, &out.ecx, &out.edx);
	return out;
}

static char *cpu_vendor(void)
{
	struct cpuid leaf = cpuid(0);
	uint32_t letters[] = { leaf.ebx, leaf.edx, leaf.ecx };

	return g_strndup((const char *)letters, sizeof(letters));
}

static void set_text(char **field, char *text)
{
	g_free(*field);
	*field = text;
}

void machine_describe(Manifest *description)
{
	uint32_t signature = cpuid(1).eax, family = signature >> 8 & 0xf;
	struct utsname system;

	uname(&system);
	set_text(&description->triple, g_strdup("x86_64-unknown-linux-gnu"));
	set_text(&description->source, g_strdup(PROGRAM " " FLIGHTPT_VERSION));
	set_text(&description->host, g_strdup(system.nodename));
	set_text(&description->kernel, g_strdup(system.release));
	set_text(&description->cpu_vendor, cpu_vendor());
	description->cpu_family = family + (family == 0xf ? signature >> 20 & 0xff : 0);
	description->cpu_model = (signature >> 4 & 0xf) | (family >= 6 ? signature >> 12 & 0xf0 : 0);
	description->cpu_stepping = signature & 0xf;
	description->timed = true;
}

struct error *pt_pmu_check(void)
{
	g_autofree char *vendor = cpu_vendor();

	if (access(PT_PMU_FOLDER, F_OK) == 0)
		return NULL;
	if (strcmp(vendor, "GenuineIntel") != 0)
		return error_remedy(error_new("no Intel PT: this CPU is made by %s", vendor),
				    "use an Intel CPU from Broadwell on" WITHOUT_PT);
	if (cpuid(7).ebx & CPUID_7_INTEL_PT)
		return error_remedy(error_new("no Intel PT: the CPU has it, but there is no " PT_PMU_FOLDER),
				    "mount /sys, use a kernel with CONFIG_CPU_SUP_INTEL, and turn off "
				    "tracing in the firmware" WITHOUT_PT);
	if (cpuid(1).ecx & CPUID_1_HYPERVISOR)
		return error_remedy(error_new("no Intel PT: this is a virtual machine, and its hypervisor "
					      "does not pass PT on"),
				    "record on the host or on a bare-metal instance" WITHOUT_PT);
	return error_remedy(error_new("no Intel PT: this CPU does not have it"),
			    "use an Intel CPU from Broadwell on" WITHOUT_PT);
}

static void clock_ratios_read(struct tsc_parameters *tsc)
{
	g_autofree char *ratio = kernel_file_text(PT_PMU_FOLDER "/tsc_art_ratio");
	const char *colon = ratio ? strchr(ratio, ':') : NULL;

	tsc->ctc_numerator = colon ? strtoul(ratio, NULL, 10) : 0;
	tsc->ctc_denominator = colon ? strtoul(colon + 1, NULL, 10) : 0;
	tsc->nominal_ratio = kernel_file_number(PT_PMU_FOLDER, "max_nonturbo_ratio", 10);
}

static double period_ns(const struct tsc_parameters *tsc, unsigned period)
{
	if (!tsc->ctc_denominator)
		return 0;
	return (double)(1U << period) * tsc->ctc_numerator / tsc->ctc_denominator * tsc->time_mult /
	       (double)(1ULL << tsc->time_shift);
}

double mtc_period_ns(const Manifest *description)
{
	if (!(description->pt_config & PT_CONFIG_MTC))
		return 0;
	return period_ns(&description->tsc,
			 description->pt_config >> PT_CONFIG_MTC_PERIOD_SHIFT & (PERIODS - 1));
}

/* The largest allowed period up to `limit`, else the smallest. */
static uint64_t period_pick(uint64_t allowed, unsigned limit)
{
	uint64_t within = allowed & ((2ULL << limit) - 1);

	return within ? 63 - __builtin_clzll(within) : allowed ? __builtin_ctzll(allowed) : 0;
}

static struct error *mtc_configure(uint64_t resolution_ns, Manifest *description)
{
	uint64_t allowed = kernel_file_number(CAPS_FOLDER, "mtc_periods", 16);
	bool is_asked = resolution_ns && resolution_ns != RESOLUTION_CYCLE;
	unsigned limit = is_asked ? PERIODS - 1 : DEFAULT_MTC_PERIOD;

	while (is_asked && limit && period_ns(&description->tsc, limit) > (double)resolution_ns)
		limit--;
	if (kernel_file_number(CAPS_FOLDER, "mtc", 16) && allowed)
		description->pt_config |= PT_CONFIG_MTC | period_pick(allowed, limit)
								  << PT_CONFIG_MTC_PERIOD_SHIFT;
	if (is_asked && !mtc_period_ns(description))
		return error_remedy(error_new("this CPU cannot put periodic times in its trace"),
				    "leave out --resolution");
	if (is_asked && mtc_period_ns(description) > (double)resolution_ns)
		return error_remedy(
			error_new("this CPU's finest period is %.0f ns", mtc_period_ns(description)),
			"ask for that or more, or for --resolution cycle");
	return NULL;
}

struct error *pt_pmu_configure(const Options *options, Manifest *description, struct perf_event_attr *out)
{
	bool has_psb_and_cyc = kernel_file_number(CAPS_FOLDER, "psb_cyc", 16);

	clock_ratios_read(&description->tsc);
	description->traces_user = true;
	description->traces_kernel = !options->user;
	description->filtered = options->cgroup;
	description->pt_config = PT_CONFIG_PASSTHROUGH | PT_CONFIG_BRANCH | PT_CONFIG_TSC;
	if (has_psb_and_cyc)
		description->pt_config |=
			period_pick(kernel_file_number(CAPS_FOLDER, "psb_periods", 16), PSB_PERIOD)
			<< PT_CONFIG_PSB_PERIOD_SHIFT;
	if (options->resolution_ns == RESOLUTION_CYCLE) {
		if (!has_psb_and_cyc)
			return error_remedy(error_new("this CPU cannot count cycles in its trace"),
					    "leave out --resolution");
		description->pt_config |= PT_CONFIG_CYC;
	}

	struct error *err = mtc_configure(options->resolution_ns, description);

	*out = (struct perf_event_attr){ .type = kernel_file_number(PT_PMU_FOLDER, "type", 10),
					 .config = description->pt_config,
					 .exclude_kernel = options->user,
					 .exclude_hv = 1,
					 .disabled = 1 };
	return err;
}
