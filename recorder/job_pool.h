/*
 * Runs jobs on threads that come and go as needed. Each key, such as a file system, has threads of its own,
 * so jobs that hang hold up no other key's. Any thread.
 */
#pragma once

#include <stdint.h>

typedef struct JobPool JobPool;

struct job_pool_options {
	const char *thread_name;
	unsigned threads_per_key, waiting_per_key;
	bool unprivileged;
	void (*run)(void *job, void *context);
	void *context;
};

JobPool *job_pool_new(const struct job_pool_options *options);
/* Does not wait: jobs that were pushed still run. */
void job_pool_free(JobPool *pool);

/* False if too many of the key's jobs are waiting. */
bool job_pool_push(JobPool *pool, uint64_t key, void *job);
