/* Jobs that hang hold up a bounded number of others. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "recorder/job_pool.h"

#define WAITING 3

static GAsyncQueue *started, *permits;

static void job_run(void *job, [[maybe_unused]] void *context)
{
	g_async_queue_push(started, job);
	g_async_queue_pop(permits);
}

static void a_full_queue_refuses_only_its_own_key_and_only_for_a_while(void **)
{
	JobPool *pool = job_pool_new(&(struct job_pool_options){ "test", 1, WAITING, .run = job_run });

	started = g_async_queue_new();
	permits = g_async_queue_new();
	assert_true(job_pool_push(pool, 1, pool));
	g_async_queue_pop(started);
	for (int i = 0; i < WAITING; i++)
		assert_true(job_pool_push(pool, 1, pool));
	assert_false(job_pool_push(pool, 1, pool));
	g_async_queue_push(permits, pool);
	g_async_queue_pop(started);
	assert_true(job_pool_push(pool, 1, pool));
	assert_true(job_pool_push(pool, 2, pool));
	g_async_queue_pop(started);
	job_pool_free(pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_queue_refuses_only_its_own_key_and_only_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
