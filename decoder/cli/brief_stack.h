/* A stack as part of a finding: short enough to read at a glance. */
#pragma once

#include "decoder/cli/finding.h"

/*
 * A frame a line, innermost first; but the kernel's share a line, and a recursion shows once. Past
 * `max_lines`, only the outermost few follow.
 */
void say_stack(const struct invocation *invocation, const struct snapshot *stack, size_t indent,
	       size_t max_lines);
/* An array, innermost first. Each frame has a "depth", which skips where a recursion is left out. */
void json_stack(const struct invocation *invocation, const char *key, const struct snapshot *stack);
