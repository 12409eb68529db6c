#include "recorder/job_pool.h"

#include "recorder/privileges.h"

#define IDLE_US (30 * G_TIME_SPAN_SECOND)

/* Counted: each thread has a reference. */
struct JobPool {
	struct job_pool_options options;
	GMutex lock;
	GHashTable *crews;
};

struct crew {
	uint64_t key;
	JobPool *pool;
	GAsyncQueue *jobs;
	unsigned threads;
};

static void crew_free(void *data)
{
	g_async_queue_unref(((struct crew *)data)->jobs);
	g_free(data);
}

JobPool *job_pool_new(const struct job_pool_options *options)
{
	JobPool *pool = g_atomic_rc_box_new0(JobPool);

	pool->options = *options;
	pool->crews = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, crew_free);
	return pool;
}

static void pool_clear(void *pool)
{
	g_hash_table_unref(((JobPool *)pool)->crews);
}

void job_pool_free(JobPool *pool)
{
	g_atomic_rc_box_release_full(pool, pool_clear);
}

/* NULL when the thread has left the crew. */
static void *job_await(struct crew *crew)
{
	void *job = g_async_queue_timeout_pop(crew->jobs, IDLE_US);

	if (job)
		return job;

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&crew->pool->lock);

	job = g_async_queue_try_pop(crew->jobs);
	if (!job && !--crew->threads)
		g_hash_table_remove(crew->pool->crews, &crew->key);
	return job;
}

static void *crew_main(void *data)
{
	JobPool *pool = ((struct crew *)data)->pool;

	if (pool->options.unprivileged)
		privileges_drop();
	for (void *job; (job = job_await(data));)
		pool->options.run(job, pool->options.context);
	job_pool_free(pool);
	return NULL;
}

bool job_pool_push(JobPool *pool, uint64_t key, void *job)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
	struct crew *crew = g_hash_table_lookup(pool->crews, &key);

	if (!crew) {
		crew = g_memdup2(&(struct crew){ key, pool, g_async_queue_new(), 0 }, sizeof(*crew));
		g_hash_table_insert(pool->crews, &crew->key, crew);
	}
	if (g_async_queue_length(crew->jobs) >= (int)pool->options.waiting_per_key)
		return false;
	/* The length counts waiting threads as negative. */
	if (g_async_queue_length(crew->jobs) >= 0 && crew->threads < pool->options.threads_per_key) {
		crew->threads++;
		g_atomic_rc_box_acquire(pool);
		g_thread_unref(g_thread_new(pool->options.thread_name, crew_main, crew));
	}
	g_async_queue_push(crew->jobs, job);
	return true;
}
