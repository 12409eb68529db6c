#include "recorder/cpu_budget.h"

#include "recorder/timebase.h"

/* Credit builds up for this long, so that a burst fits. Debt ends sooner, so that recording resumes. */
#define CREDIT_NS (10 * NS_PER_SECOND)
#define DEBT_NS (2 * NS_PER_SECOND)
/* The kernel adds up the process's time thread by thread, and every CPU has one. */
#define LOOK_SPACING_NS (5 * NS_PER_MS)

void cpu_budget_init(struct cpu_budget *budget, double cpus)
{
	*budget = (struct cpu_budget){ .cpus = cpus,
				       .credit_ns = cpus * CREDIT_NS,
				       .wall_ns = clock_now_ns(CLOCK_MONOTONIC),
				       .used_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) };
}

bool cpu_budget_charge(struct cpu_budget *budget, uint64_t elapsed_ns, uint64_t used_ns)
{
	double credit_ns = budget->credit_ns + budget->cpus * (double)elapsed_ns - (double)used_ns;

	budget->credit_ns = CLAMP(credit_ns, -budget->cpus * DEBT_NS, budget->cpus * CREDIT_NS);
	budget->wall_ns += elapsed_ns;
	budget->used_ns += used_ns;
	return budget->credit_ns < 0;
}

bool cpu_budget_is_spent(struct cpu_budget *budget)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget->lock);
	uint64_t elapsed_ns = clock_now_ns(CLOCK_MONOTONIC) - budget->wall_ns;

	if (elapsed_ns < LOOK_SPACING_NS)
		return budget->credit_ns < 0;
	return cpu_budget_charge(budget, elapsed_ns,
				 clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) - budget->used_ns);
}
