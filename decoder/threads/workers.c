#include "decoder/threads/workers.h"

#include "decoder/flow/pages.h"

/* About the address space of a worker's stack, tables and batches. */
#define WORKER_BYTES (256U << 20)
#define REMEMBERED_BATCHES 2
/* Units differ in size, so a worker needs more than one in reserve. */
#define UNITS_PER_WORKER 4

struct job {
	struct batch batch; /* first, so that a batch is its job */
	struct unit unit;
	unsigned int holds;
	bool observed;
	bool spent;
	bool done; /* under the lock */
};

struct worker {
	Workers *workers;
	GThread *thread;
	Decoder *decoder; /* made on first use, like the state */
	void *state;
	struct flow scratch;
};

struct Workers {
	const Trace *trace;
	struct digester digester;
	struct progress progress;
	unsigned int count, started;
	struct worker *workers; /* the first is the consumer */
	GQueue released; /* the latest last */

	GMutex lock;
	GCond has_work, has_result;
	GQueue waiting;
	GQueue spares; /* jobs whose arrays the next ones take over; the latest, likely still in the cache,
			  last */
	bool stopping;
};

static void *state_of(struct worker *worker)
{
	const struct digester *digester = &worker->workers->digester;

	if (!worker->state && digester->state_new)
		worker->state = digester->state_new(digester->context);
	return worker->state;
}

/* The arrays that a unit is decoded into have much room to spare, and stay as large as they ever were. */
static void decode(struct worker *worker, struct job *job)
{
	const Trace *trace = worker->workers->trace;
	bool tight = trace->lanes->len > WORKERS_FEW_LANES;

	worker->decoder = worker->decoder ?: decoder_new(trace);
	decoder_run(worker->decoder, &job->unit, ENGINE_WALKER, tight ? &worker->scratch : &job->batch.flow);
	if (tight)
		flow_copy(&worker->scratch, &job->batch.flow);
}

static void run_job(struct worker *worker, struct job *job)
{
	const struct digester *digester = &worker->workers->digester;

	decode(worker, job);
	if (digester->digest)
		job->batch.digest = digester->digest(digester->context, state_of(worker), &job->batch.flow,
						     job->batch.digest);
}

/* Called with the lock held. Returns false if there is nothing to do. */
static bool run_next_job(struct worker *worker)
{
	Workers *workers = worker->workers;
	struct job *job = g_queue_pop_head(&workers->waiting);

	if (!job)
		return false;

	g_autofree struct job *spare = g_queue_pop_tail(&workers->spares);

	g_mutex_unlock(&workers->lock);
	if (spare)
		job->batch = spare->batch;
	run_job(worker, job);
	g_mutex_lock(&workers->lock);
	job->done = true;
	g_cond_signal(&workers->has_result);
	return true;
}

static void *worker_main(void *data)
{
	Workers *workers = ((struct worker *)data)->workers;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&workers->lock);

	while (!workers->stopping)
		if (!run_next_job(data))
			g_cond_wait(&workers->has_work, &workers->lock);
	return NULL;
}

Workers *workers_new(const Trace *trace, unsigned int jobs, const struct digester *digester)
{
	Workers *workers = g_new(Workers, 1);

	*workers = (Workers){ .trace = trace,
			      .digester = digester ? *digester : (struct digester){},
			      .count = MAX(pages_afford(jobs, WORKER_BYTES, 2), 1),
			      .started = 1 };
	workers->workers = g_new0(struct worker, workers->count);
	for (unsigned int i = 0; i < workers->count; i++)
		workers->workers[i].workers = workers;
	g_mutex_init(&workers->lock);
	g_cond_init(&workers->has_work);
	g_cond_init(&workers->has_result);
	return workers;
}

static void job_free(Workers *workers, struct job *job)
{
	if (job->batch.digest && workers->digester.digest_free)
		workers->digester.digest_free(job->batch.digest);
	flow_clear(&job->batch.flow);
	g_free(job);
}

void workers_free(Workers *workers)
{
	if (!workers)
		return;
	g_mutex_lock(&workers->lock);
	workers->stopping = true;
	g_cond_broadcast(&workers->has_work);
	g_mutex_unlock(&workers->lock);
	while (workers->released.length)
		job_free(workers, g_queue_pop_head(&workers->released));
	while (workers->spares.length)
		job_free(workers, g_queue_pop_head(&workers->spares));
	for (struct worker *worker = workers->workers; worker < workers->workers + workers->count; worker++) {
		if (worker->thread)
			g_thread_join(worker->thread);
		if (worker->state && workers->digester.state_free)
			workers->digester.state_free(worker->state);
		decoder_free(worker->decoder);
		flow_clear(&worker->scratch);
	}
	g_mutex_clear(&workers->lock);
	g_cond_clear(&workers->has_work);
	g_cond_clear(&workers->has_result);
	g_free(workers->workers);
	g_free(workers);
}

const Trace *workers_trace(const Workers *workers)
{
	return workers->trace;
}

void *workers_own_state(Workers *workers)
{
	return state_of(&workers->workers[0]);
}

unsigned int workers_depth(const Workers *workers)
{
	return workers->count > 1 ? UNITS_PER_WORKER * workers->count : 0;
}

void workers_report_to(Workers *workers, struct progress progress)
{
	workers->progress = progress;
}

static struct job *recall(Workers *workers, const struct unit *unit)
{
	for (GList *link = workers->released.head; link; link = link->next) {
		struct job *job = link->data;

		if (unit_equal(&job->unit, unit)) {
			g_queue_delete_link(&workers->released, link);
			return job;
		}
	}
	return NULL;
}

/* Threads start only as work piles up, so a small bundle pays for few. If one cannot start, the others do its
 * share. */
static void enqueue(Workers *workers, struct job *job)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&workers->lock);

	g_queue_push_tail(&workers->waiting, job);
	g_cond_signal(&workers->has_work);
	if (workers->waiting.length > 1 && workers->started < workers->count) {
		struct worker *worker = &workers->workers[workers->started++];

		worker->thread = g_thread_try_new("flightpt-decode", worker_main, worker, NULL);
	}
}

struct batch *workers_request(Workers *workers, const struct unit *unit)
{
	struct job *job = recall(workers, unit);

	if (!job) {
		job = g_new(struct job, 1);
		*job = (struct job){ .unit = *unit };
		enqueue(workers, job);
	}
	job->holds = 1;
	return &job->batch;
}

void workers_await(Workers *workers, struct batch *batch)
{
	struct job *job = (struct job *)batch;

	g_mutex_lock(&workers->lock);
	while (!job->done)
		if (!run_next_job(&workers->workers[0]))
			g_cond_wait(&workers->has_result, &workers->lock);
	g_mutex_unlock(&workers->lock);
	if (!job->observed && workers->progress.observe)
		workers->progress.observe(workers->progress.context, &batch->flow);
	job->observed = true;
}

void batch_hold(struct batch *batch)
{
	((struct job *)batch)->holds++;
}

void batch_spend(struct batch *batch)
{
	((struct job *)batch)->spent = true;
}

/* Called with the lock held. Returns a job that is not worth keeping, or NULL. */
static struct job *put_aside(Workers *workers, struct job *job)
{
	if (!job->done)
		return job;
	if (!job->spent) {
		g_queue_push_tail(&workers->released, job);
		if (workers->released.length <= REMEMBERED_BATCHES)
			return NULL;
		job = g_queue_pop_head(&workers->released);
	}
	g_queue_push_tail(&workers->spares, job);
	return workers->spares.length > 1 + workers_depth(workers) ? g_queue_pop_head(&workers->spares)
								   : NULL;
}

void workers_release(Workers *workers, struct batch *batch)
{
	struct job *job = (struct job *)batch;

	if (--job->holds)
		return;
	g_mutex_lock(&workers->lock);
	if (!job->done && !g_queue_remove(&workers->waiting, job))
		while (!job->done)
			g_cond_wait(&workers->has_result, &workers->lock);
	job = put_aside(workers, job);
	g_mutex_unlock(&workers->lock);
	if (job)
		job_free(workers, job);
}
