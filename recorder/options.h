/* The command line and the configuration file, which share their names. */
#pragma once

#include "bundle/reader.h"
#include "recorder/cpus.h"

#define EXIT_USAGE 2
#define DEFAULT_RING "/var/lib/flightpt"
#define RESOLUTION_CYCLE UINT64_MAX

enum command {
	COMMAND_DOCTOR = 1 << 0,
	COMMAND_RUN = 1 << 1,
	COMMAND_SNAP = 1 << 2,
	COMMAND_STATUS = 1 << 3,
	COMMAND_PACK = 1 << 4,
};

/* What was not given is NULL or 0, unless options_new() has a default for it. */
struct options {
	char *output, *ring, *config;
	uint64_t size_bytes, buffer_bytes;
	uint64_t for_ns, last_ns;
	uint64_t resolution_ns;
	uint64_t cpu_budget_percent;
	uint64_t epoch;
	struct cpus cpus;
	char *cgroup;
	bool user, overwrite, no_pt;
	GPtrArray *triggers; /* struct trigger */
	uint64_t before_ns, after_ns, cooldown_ns;
	char *spool, *on_bundle;
	uint64_t spool_bytes;
	bool json, prometheus, self_test;
	char **operands; /* borrowed from argv; never NULL */
};
typedef struct options Options;

Options *options_new(void);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

/* Applies the file that --config names and then the flags. Handles --help, and exits on a malformed flag. */
[[nodiscard]] struct error *options_parse(Options *options, enum command command, const char *operands_doc,
					  const char *doc, int argc, char **argv);

/* Applies lines of "name = value". */
[[nodiscard]] struct error *options_parse_config(Options *options, struct bytes text);

/* The recording ends by itself. */
static inline bool options_are_bounded(const Options *options)
{
	return options->for_ns || options->operands[0];
}
