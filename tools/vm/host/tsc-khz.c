/* Prints the TSC's frequency. The guest shares it, and cannot measure it while the host is busy. */
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

struct reading {
	uint64_t tsc;
	uint64_t ns;
};

/* The tightest of many tries, since any one may be preempted. */
static struct reading read_clocks(void)
{
	struct reading best = {};
	uint64_t best_ticks = UINT64_MAX;

	for (int i = 0; i < 100; i++) {
		struct timespec time;
		uint64_t before = __rdtsc();

		clock_gettime(CLOCK_MONOTONIC_RAW, &time);

		uint64_t ticks = __rdtsc() - before;

		if (ticks < best_ticks) {
			best_ticks = ticks;
			best.tsc = before + ticks / 2;
			best.ns = time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
		}
	}
	return best;
}

int main(void)
{
	struct reading start = read_clocks();

	nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);

	struct reading end = read_clocks();

	printf("%.0f\n", (double)(end.tsc - start.tsc) * 1e6 / (double)(end.ns - start.ns));
	return 0;
}
