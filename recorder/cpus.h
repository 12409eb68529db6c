/* Sets of CPUs. */
#pragma once

#include <sched.h>

#include "bundle/error.h"

#define MAX_CPUS 8192

struct cpus {
	cpu_set_t bits[MAX_CPUS / CPU_SETSIZE];
};

static inline bool cpus_has(const struct cpus *cpus, unsigned cpu)
{
	return CPU_ISSET_S(cpu, sizeof(*cpus), cpus->bits);
}

static inline void cpus_add(struct cpus *cpus, unsigned cpu)
{
	CPU_SET_S(cpu, sizeof(*cpus), cpus->bits);
}

static inline unsigned cpus_count(const struct cpus *cpus)
{
	return CPU_COUNT_S(sizeof(*cpus), cpus->bits);
}

/* "0-3,8" */
[[nodiscard]] struct error *cpus_parse(const char *list, struct cpus *out);

/* `which` is "online" or "possible". */
[[nodiscard]] struct error *cpus_of_machine(const char *which, struct cpus *out);

/* How many this thread may run on, by its affinity and its cpuset. */
unsigned cpus_allowed_count(void);
