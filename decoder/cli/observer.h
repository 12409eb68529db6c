/* Speaks on standard error: progress while a command works, and at its end the gaps and damage that it met.
 */
#pragma once

#include "decoder/cli/command.h"

typedef struct observer Observer;

Observer *observer_new(const struct invocation *invocation);
void observer_free(Observer *observer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Observer, observer_free)

/* For struct progress. A unit counts once, however many passes decode it. */
void observer_observe(void *context, const struct flow *flow);
void observer_summarise(Observer *observer);
void observer_name_damage(Observer *observer);
