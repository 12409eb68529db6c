#include "recorder/cpu_budget.h"

#include "recorder/timebase.h"

/* Credit and debt build up for this long. */
#define BURST_NS (2 * NS_PER_SECOND)
/* The kernel adds up the process's time thread by thread, and every CPU has one. */
#define LOOK_SPACING_NS (5 * NS_PER_MS)

void cpu_budget_init(struct cpu_budget *budget, double cpus)
{
	*budget = (struct cpu_budget){ .cpus = cpus,
				       .credit_ns = cpus * BURST_NS,
				       .wall_ns = clock_now_ns(CLOCK_MONOTONIC),
				       .used_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) };
}

bool cpu_budget_is_spent(struct cpu_budget *budget)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget->lock);
	uint64_t wall_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (wall_ns - budget->wall_ns < LOOK_SPACING_NS)
		return budget->credit_ns < 0;

	uint64_t used_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID);
	double burst_ns = budget->cpus * BURST_NS;

	budget->credit_ns +=
		budget->cpus * (double)(wall_ns - budget->wall_ns) - (double)(used_ns - budget->used_ns);
	budget->credit_ns = CLAMP(budget->credit_ns, -burst_ns, burst_ns);
	budget->wall_ns = wall_ns;
	budget->used_ns = used_ns;
	return budget->credit_ns < 0;
}
