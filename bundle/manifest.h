/* What a bundle says of itself: the traced machine, how it was traced, and the members. */
#pragma once

#include <cjson/cJSON.h>

#include "bundle/clock.h"
#include "bundle/content.h"

#define MANIFEST_NAME "manifest.json"
/* The same bytes again, last in the tar: nothing can be decoded without them. */
#define MANIFEST_COPY_NAME "manifest.copy"
#define MANIFEST_MAX_BYTES (64U << 20)
#define MANIFEST_MAX_LANES 8192

/* Bits of IA32_RTIT_CTL, which are also those of the intel_pt event's config. */
#define PT_CONFIG_CYC (1ULL << 1)
#define PT_CONFIG_MTC (1ULL << 9)
#define PT_CONFIG_TSC (1ULL << 10)
#define PT_CONFIG_NORETCOMP (1ULL << 11)
#define PT_CONFIG_BRANCH (1ULL << 13)
#define PT_CONFIG_MTC_PERIOD_SHIFT 14
#define PT_CONFIG_PSB_PERIOD_SHIFT 24

/* One file in the tar: a run of chunks with consecutive sequence numbers. */
struct member {
	enum stream_kind kind;
	uint32_t lane;
	struct content_id content; /* STREAM_CONTENT only */
	uint64_t first_sequence;
	uint64_t chunks;
	uint64_t size_bytes;
	uint64_t raw_bytes;
	uint64_t first_tsc, last_tsc;
	uint64_t checksum; /* see chunk_fold_checksum() */
};

/* Strings are owned, and are "" rather than NULL in a parsed manifest. */
struct manifest {
	char *triple;
	char *source; /* "flightpt-rec 1.0.0", "perf.data", ... */
	char *host;
	char *kernel; /* its release */
	char *trigger; /* what caused the bundle, or "" */
	uint64_t trigger_tsc;

	/* A decoder shows this window alone. Its times count from origin_tsc, which a cut keeps. */
	uint64_t origin_tsc, start_tsc, end_tsc;
	bool timed; /* false if the trace has no TSC packets; every time is then 0 */
	struct tsc_parameters tsc; /* where the kernel publishes none, the recorder measures them */

	char *cpu_vendor;
	uint32_t cpu_family, cpu_model, cpu_stepping;

	uint64_t pt_config;
	bool traces_user, traces_kernel; /* both false without PT */
	bool filtered; /* by cgroup, task or address: a thread can run untraced on a traced lane */
	bool stops_before_switches; /* where a switch stops the trace, its record is no earlier than the stop
				     */
	bool per_thread; /* lanes are threads, not CPUs */
	uint64_t stack_switch_ip; /* of __switch_to_asm, or 0 */

	GArray *members; /* struct member */
};
typedef struct manifest Manifest;

Manifest *manifest_new(void);
/* Copies everything but the members. */
Manifest *manifest_copy(const Manifest *manifest);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

/* Replaces one of a manifest's strings with a copy of `text`. */
void manifest_set(char **field, const char *text);

/* JSON with its checksum. Free it with g_free(). */
char *manifest_format(const Manifest *manifest);
/* Refuses damage (with the code EBADMSG), a newer version and a triple that is not x86, each by name. */
[[nodiscard]] struct error *manifest_parse(struct bytes bytes, Manifest **out);

/* The description of the machine and the trace, without the members. */
cJSON *manifest_describe(const Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

[[nodiscard]] struct error *triple_check(const char *triple);

/* Its name in the tar, such as "pt/3/0000000120.zst". Free it with g_free(). */
char *member_name(const struct member *member);
