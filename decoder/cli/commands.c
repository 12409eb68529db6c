#include "decoder/cli/command.h"

/* In the order of the help. */
#define EACH_COMMAND(X) \
	X(info)         \
	X(verify)       \
	X(threads)      \
	X(timeline)     \
	X(insns)        \
	X(calls)        \
	X(stack)        \
	X(top)          \
	X(latency)      \
	X(why)          \
	X(crash)        \
	X(order)        \
	X(report)       \
	X(export)       \
	X(cut)          \
	X(import)       \
	/* the end */

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,

EACH_COMMAND(DECLARE)

const struct command *const commands[] = { EACH_COMMAND(LIST) NULL };
