/* Switches, wakeups, fatal signals and triggers of all lanes, in time order. It needs no PT. */
#pragma once

#include "decoder/threads/selection.h"

typedef struct Sideband Sideband;

struct sideband_event {
	uint64_t tsc;
	enum record_kind kind;
	/* A switch, a wake, a loss or who is running: it stays valid until the next call. Otherwise NULL. */
	const struct schedule_event *schedule;
	uint32_t lane; /* only with `schedule` */
	/* A signal, a trigger, a fork, an exec or an exit. Otherwise NULL. */
	const struct record *record;
	const struct thread *thread; /* the record's thread, or the schedule event's `from`; may be NULL */
};

/* An event is selected if either of its threads is. The selection's arrays must outlive the result. */
Sideband *sideband_new(const Trace *trace, const struct selection *selection);
void sideband_free(Sideband *sideband);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sideband, sideband_free)

bool sideband_next(Sideband *sideband, struct sideband_event *out);
