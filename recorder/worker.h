/* A thread that sleeps until a descriptor is ready, its next tick is due, or it gets an order. */
#pragma once

#include "bundle/error.h"

/* All that is older than two ticks is in the ring. */
#define TICK_MS 250

typedef struct Worker Worker;

enum order {
	ORDER_DRAIN, /* a descriptor is ready, or the worker was nudged */
	ORDER_TICK,
	ORDER_START, /* turn tracing on */
	ORDER_HOLD, /* a snapshot is coming: keep what would be overwritten */
	ORDER_FLUSH, /* put everything up to now into the ring */
	ORDER_STOP, /* flush; the thread then ends */
};

Worker *worker_new(void (*serve)(void *context, enum order order), void *context);
/* `name` follows "flightpt-". */
void worker_start(Worker *worker, const char *name);
/* Stops the thread first. */
void worker_free(Worker *worker);

/* Until `fd` is closed. */
void worker_watch(Worker *worker, int fd);

/* Any thread. */
void worker_nudge(Worker *worker);

/* One thread at a time gives an order and then awaits it. */
void worker_order(Worker *worker, enum order order);
void worker_await(Worker *worker);

/* Names the calling thread "flightpt-NAME". */
void thread_name(const char *name);
