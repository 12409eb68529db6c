/* The part of `flightpt why` that tells of waits. */
#pragma once

#include "decoder/analysis/blame.h"
#include "decoder/cli/command.h"

void say_wait(const struct invocation *invocation, const struct blame *blame);
void json_wait(struct invocation *invocation, const struct blame *blame);
