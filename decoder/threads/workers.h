/* Decodes units ahead of one consumer, on several threads. Only the consumer's thread calls these. */
#pragma once

#include "decoder/flow/decoder.h"

#define WORKERS_MAX_JOBS 1024

/* A merge holds a batch for each lane. With more lanes than this, batches are kept small at some cost in
 * time. */
#define WORKERS_FEW_LANES 32

typedef struct Workers Workers;

/* Optional work that a worker does on each flow while it is still in that core's cache. */
struct digester {
	void *(*state_new)(void *context); /* one per worker; optional, like state_free */
	void (*state_free)(void *state);
	/* Optional. `spare` is the digest of a flow that is no longer needed, to be reused or freed; or NULL.
	 */
	void *(*digest)(void *context, void *state, const struct flow *flow, void *spare);
	void (*digest_free)(void *digest);
	void *context;
};

/* A flow and its digest, kept for as long as somebody holds it. */
struct batch {
	struct flow flow;
	void *digest;
};

/* `jobs` counts the consumer, which decodes whenever it would otherwise wait. `digester` may be NULL. */
Workers *workers_new(const Trace *trace, unsigned int jobs, const struct digester *digester);
/* All batches must have been released. */
void workers_free(Workers *workers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workers, workers_free)

const Trace *workers_trace(const Workers *workers);
/* The digester's state for the consumer's thread, which may use it between calls to these functions. */
void *workers_own_state(Workers *workers);
/* How many units it is worth asking for ahead of need. */
unsigned int workers_depth(const Workers *workers);

/* Asks for a unit and returns at once, with a hold on the batch. The last few released ones are remembered.
 */
struct batch *workers_request(Workers *workers, const struct unit *unit);
/* Returns once the batch is decoded. */
void workers_await(Workers *workers, struct batch *batch);
void batch_hold(struct batch *batch);
/* It is not worth remembering: the next unit may have its memory, while that is still in the cache. */
void batch_spend(struct batch *batch);
void workers_release(Workers *workers, struct batch *batch);

/* What became of the units that the consumer has awaited. */
struct progress {
	/* Optional. Called on the consumer's thread when a batch is first awaited. */
	void (*observe)(void *context, const struct flow *flow);
	void *context;
};
void workers_report_to(Workers *workers, struct progress progress);
