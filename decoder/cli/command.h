/* A subcommand: one file defines a struct command, and a row in commands.c lists it. */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/formats/json.h"
#include "decoder/threads/merge.h"

enum option_type {
	OPTION_FLAG, /* bool */
	OPTION_TEXT, /* const char * */
	OPTION_NUMBER, /* uint64_t; decimal, or hex with 0x */
	OPTION_DURATION, /* uint64_t, in nanoseconds */
	OPTION_TEXTS, /* GPtrArray * of each use; NULL if unused */
	OPTION_NUMBERS, /* GArray * of uint32_t, from lists and ranges such as 1,4-6; NULL if unused */
};

struct command_option {
	const char *name;
	char letter; /* or 0 */
	const char *value_name; /* NULL for a flag */
	enum option_type type;
	void *target;
	const char *help;
};

struct invocation {
	char **arguments; /* after BUNDLE */
	Trace *trace;
	Symbols *symbols;
	struct selection selection;
	unsigned int jobs;
	bool json;
	const char *bundle_path;
	const char *output_path; /* NULL without -o */
	const GPtrArray *debug_dirs; /* NULL without --debug-dir */
	Output *out; /* standard output, or -o; NULL with COMMAND_WRITES_PATH */
	struct observer *observer;
};

enum command_flag {
	COMMAND_NO_BUNDLE = 1 << 0, /* its first argument is not a bundle, and it selects nothing */
	COMMAND_WRITES_PATH = 1 << 1, /* it opens output_path itself */
	COMMAND_NO_JSON = 1 << 2, /* what it writes has a format of its own */
};

struct command {
	const char *name;
	const char *arguments; /* as in the usage line: "BUNDLE FUNCTION"; "[WORD]" is optional */
	const char *summary;
	const char *examples;
	const struct command_option *options; /* ends with an empty row; may be NULL */
	unsigned int flags;
	struct error *(*run)(struct invocation *invocation);
};

/* Ends with NULL. */
extern const struct command *const commands[];

#define ERROR_USAGE (-1)
/* Marks an error, which may be NULL, as wrong usage: the exit status is then 2. */
[[nodiscard]] struct error *usage_error(struct error *err);

/* Calls `print` with `out` open, for a command with COMMAND_WRITES_PATH. */
[[nodiscard]] struct error *invocation_with_output(struct invocation *invocation,
						   struct error *(*print)(struct invocation *invocation));

/* Workers whose progress shows on a terminal, and whose gaps are summed up when the command ends. */
Workers *invocation_workers(struct invocation *invocation, const struct digester *digester);

/* A moment as typed: a time from the start, "end" or "trigger" with an optional offset, or a wall-clock time.
 */
[[nodiscard]] struct error *moment_parse(const Trace *trace, const char *text, uint64_t *out_tsc);
