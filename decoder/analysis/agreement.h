/* Holds the walker against libipt: both decode every segment, and must give the same events and instructions.
 */
#pragma once

#include "decoder/threads/merge.h"

#define AGREEMENT_MAX_EXAMPLES 20

struct agreement {
	struct flow_statistics statistics; /* the walker's */
	uint64_t instructions;
	uint64_t differing_units;
	GPtrArray *differences; /* a sentence for each of the first few */
};

/* For the workers that agreement_check() is given. */
struct digester agreement_digester(const Trace *trace);

/* Checks the units that the selection touches, whole. */
struct agreement agreement_check(Workers *workers, const struct selection *selection);
void agreement_clear(struct agreement *agreement);

/* The first difference between two flows of one unit, or NULL. Free it with g_free(). */
char *flows_difference(const Trace *trace, const struct flow *walker, const struct flow *libipt);
