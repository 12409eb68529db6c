/* Holds the recorder's CPU time to a share of the machine. Any thread. */
#pragma once

#include <stdint.h>

#include <glib.h>

struct cpu_budget {
	GMutex lock;
	double cpus; /* how many it may keep busy */
	double credit_ns;
	uint64_t wall_ns, used_ns; /* at the last look */
};

void cpu_budget_init(struct cpu_budget *budget, double cpus);
bool cpu_budget_is_spent(struct cpu_budget *budget);

/* The arithmetic of cpu_budget_is_spent(), without its clocks and its lock. */
bool cpu_budget_charge(struct cpu_budget *budget, uint64_t elapsed_ns, uint64_t used_ns);
