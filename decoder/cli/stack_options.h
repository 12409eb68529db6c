/* What the commands that build stacks share. */
#pragma once

#include "decoder/cli/command.h"
#include "decoder/threads/stack/stacks.h"

/* A row for a command's options. */
#define LOOK_BACK_OPTION                                                                           \
	{                                                                                          \
		"look-back",                                                                       \
		0,                                                                                 \
		"TIME|all",                                                                        \
		OPTION_TEXT,                                                                       \
		&look_back_text,                                                                   \
		"How far back to read for frames that are already open (default: 128 MB of trace)" \
	}
extern const char *look_back_text;

/* What --look-back asks for, as struct stack_pass takes it. */
[[nodiscard]] struct error *look_back_parse(const struct invocation *invocation, uint64_t *out);

/* invocation_workers() with the digester of the stack pass. */
Workers *stack_workers(struct invocation *invocation);

/* Fails for a bundle that was recorded without PT. */
[[nodiscard]] struct error *stacks_check(const struct invocation *invocation);
