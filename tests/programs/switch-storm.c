/* Four threads of one process yield to each other in mid-call. Each calls a mark of its own. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/programs/marks.h"

static const struct part {
	const char *name;
	void (*mark)(void);
} parts[] = { { "mark_a", mark_a }, { "mark_b", mark_b }, { "mark_c", mark_c }, { "mark_d", mark_d } };

enum {
	THREADS = sizeof(parts) / sizeof(*parts)
};

static int rounds;
static pthread_barrier_t ready;

static __attribute__((noipa)) void yield_between_marks(const struct part *part)
{
	part->mark();
	sched_yield();
	part->mark();
}

static void *play(void *argument)
{
	const struct part *part = argument;

	tell(part->name, gettid());
	stay_on_cpu((int)(part - parts) % 2);
	pthread_barrier_wait(&ready);
	for (int i = 0; i < rounds; i++)
		yield_between_marks(part);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	if (argc != 2)
		errx(2, "usage: switch-storm ROUNDS");
	rounds = strtol(argv[1], NULL, 10);
	pthread_barrier_init(&ready, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, play, (void *)&parts[i]);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
