/* `flightpt info --coverage` */
#pragma once

#include "decoder/cli/command.h"

void coverage_print(struct invocation *invocation);
