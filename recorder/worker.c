#include "recorder/worker.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define TICK_US (TICK_MS * G_TIME_SPAN_MILLISECOND)
/* The kernel's buffers do not wait. The CPU budget bounds what this takes from the workload. */
#define WORKER_NICE (-20)

struct Worker {
	void (*serve)(void *context, enum order order);
	void *context;
	char *name;
	GThread *thread;
	int epoll_fd, nudge_fd;
	GAsyncQueue *orders, *answers;
};

Worker *worker_new(void (*serve)(void *context, enum order order), void *context)
{
	Worker *worker = g_new(Worker, 1);

	*worker = (Worker){ .serve = serve,
			    .context = context,
			    .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
			    .nudge_fd = eventfd(0, EFD_CLOEXEC),
			    .orders = g_async_queue_new(),
			    .answers = g_async_queue_new() };
	worker_watch(worker, worker->nudge_fd);
	return worker;
}

void worker_watch(Worker *worker, int fd)
{
	/* Edge-triggered, so nothing has to be read to go back to sleep. */
	if (epoll_ctl(worker->epoll_fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		g_error("out of descriptors or memory: %s", g_strerror(errno));
}

void thread_name(const char *name)
{
	g_autofree char *full_name = g_strconcat("flightpt-", name, NULL);

	prctl(PR_SET_NAME, full_name);
}

static void sleep_until(const Worker *worker, int64_t deadline_us)
{
	struct epoll_event ready[64];
	int64_t left_us = deadline_us - g_get_monotonic_time();

	epoll_wait(worker->epoll_fd, ready, G_N_ELEMENTS(ready), left_us > 0 ? (int)(left_us / 1000) + 1 : 0);
}

static void *worker_main(void *data)
{
	Worker *worker = data;
	int64_t tick_us = g_get_monotonic_time() + TICK_US;

	thread_name(worker->name);
	setpriority(PRIO_PROCESS, 0, WORKER_NICE);
	for (enum order order = ORDER_DRAIN; order != ORDER_STOP;) {
		sleep_until(worker, tick_us);
		order = GPOINTER_TO_INT(g_async_queue_try_pop(worker->orders));
		if (order == ORDER_DRAIN && g_get_monotonic_time() >= tick_us) {
			order = ORDER_TICK;
			tick_us = g_get_monotonic_time() + TICK_US;
		}
		worker->serve(worker->context, order);
		if (order > ORDER_TICK)
			g_async_queue_push(worker->answers, worker);
		/* The order may have used up a descriptor's edge. */
		if (order == ORDER_START || order == ORDER_HOLD)
			worker_nudge(worker);
	}
	return NULL;
}

void worker_start(Worker *worker, const char *name)
{
	worker->name = g_strdup(name);
	worker->thread = g_thread_new("flightpt-new", worker_main, worker);
}

void worker_nudge(Worker *worker)
{
	eventfd_write(worker->nudge_fd, 1);
}

void worker_order(Worker *worker, enum order order)
{
	g_async_queue_push(worker->orders, GINT_TO_POINTER(order));
	worker_nudge(worker);
}

void worker_await(Worker *worker)
{
	g_async_queue_pop(worker->answers);
}

static void worker_stop(Worker *worker)
{
	if (!worker->thread)
		return;
	worker_order(worker, ORDER_STOP); /* unheard if it has had one already */
	g_thread_join(g_steal_pointer(&worker->thread));
}

void worker_free(Worker *worker)
{
	worker_stop(worker);
	close(worker->epoll_fd);
	close(worker->nudge_fd);
	g_async_queue_unref(worker->orders);
	g_async_queue_unref(worker->answers);
	g_free(worker->name);
	g_free(worker);
}
