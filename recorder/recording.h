/* One epoch of recording: the BPF programs, a lane for each CPU and the state thread, writing to a ring. */
#pragma once

#include "recorder/excerpt.h"
#include "recorder/lane.h"
#include "recorder/options.h"
#include "recorder/state.h"

typedef struct Recording Recording;

/* Fails quickly, with the reason and the remedy, if this machine or this user cannot record so. */
[[nodiscard]] struct error *recording_check(const Options *options);

/* Returns once everything is being recorded. `on_trigger` may be NULL without triggers. */
[[nodiscard]] struct error *recording_start(const Options *options, Ring *ring,
					    void (*on_trigger)(void *context, struct firing firing),
					    void *context, Recording **out);
/* Writes what is left to the ring. */
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/*
 * Call it every TICK_MS. It takes on new CPUs. False if the clock broke, which ends the
 * epoch. This and the calls below may overlap on different threads.
 */
bool recording_tick(Recording *recording);

struct snapshot_request {
	uint64_t last_ns; /* or 0 for all */
	struct firing trigger; /* its text may be NULL */
	uint64_t before_ns; /* with a trigger: how much to keep before it */
	bool is_final; /* tracing ends with it */
};

/* Puts all up to now in the ring, and selects it. `out_seconds` is the length of its window. */
[[nodiscard]] struct error *recording_snapshot(Recording *recording, const struct snapshot_request *request,
					       Excerpt **out, double *out_seconds);

/* Sets off a trigger, unless `text` is NULL. Returns once every trigger up to now has been handed on. */
void recording_trigger(Recording *recording, const char *text);

const Manifest *recording_description(const Recording *recording);

struct recording_figures {
	uint64_t now_tsc;
	GArray *lanes; /* struct lane_figures; the caller frees it */
	struct state_figures state;
	struct ring_usage ring;
	double cpu_cores; /* that the recorder has kept busy lately */
};

struct recording_figures recording_figures(Recording *recording);
