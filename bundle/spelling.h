/* Finds what somebody most likely meant to type. */
#pragma once

#include <stddef.h>

struct spelling {
	const char *typed;
	const char *nearest; /* borrowed; NULL while no candidate is near enough */
	size_t distance;
};

struct spelling spelling_of(const char *typed);
void spelling_consider(struct spelling *spelling, const char *candidate);
