/* Calls that tests look for in a decoded trace, and ways for a program to tell the test what it did. */
#pragma once

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#define DEFINE_MARK(name)                                     \
	static __attribute__((noipa, unused)) void name(void) \
	{                                                     \
		asm volatile("");                             \
	}

DEFINE_MARK(mark_a)
DEFINE_MARK(mark_b)
DEFINE_MARK(mark_c)
DEFINE_MARK(mark_d)

/* One line of the truth, for the test to read. */
static inline void tell(const char *key, long value)
{
	dprintf(STDOUT_FILENO, "%s %ld\n", key, value);
}

static inline void stay_on_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		err(1, "cannot move to CPU %d", cpu);
}
