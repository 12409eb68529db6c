/* A snapshot's frames, innermost first, with their source lines and the functions that were inlined there. */
#pragma once

#include "decoder/cli/command.h"
#include "decoder/threads/stack/stacks.h"

/* Where a frame stands; 0 if unknown. */
uint64_t backtrace_ip(const struct snapshot *snapshot, uint32_t index);

/* A line for each. Of a very deep stack it shows both ends. */
void backtrace_text(struct invocation *invocation, const struct snapshot *snapshot);
/* An array under `key`, with all of them. */
void backtrace_json(struct invocation *invocation, const char *key, const struct snapshot *snapshot);
