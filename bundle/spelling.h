/* Finds what somebody most likely meant to type. */
#pragma once

#include <argp.h>

#include "bundle/error.h"

struct spelling {
	const char *typed;
	const char *nearest; /* borrowed; NULL while no candidate is near enough */
	size_t distance;
};

struct spelling spelling_of(const char *typed);
void spelling_consider(struct spelling *spelling, const char *candidate);

/*
 * Names the first unknown long option among `words` and the nearest known one, which argp would not. With
 * `in_order`, the options end at the first operand.
 */
[[nodiscard]] struct error *spelling_check_options(const struct argp_option *options, char *const *words,
						   bool in_order);
