/* The times that threads spent off their CPUs, and who ended them. It needs no PT. */
#pragma once

#include "decoder/formats/export/shortlist.h"
#include "decoder/threads/selection.h"

enum absence_kind {
	ABSENCE_UNEXPLAINED, /* no wake was recorded, so it may have been runnable for any part */
	ABSENCE_PREEMPTED,
	ABSENCE_WOKEN,
	ABSENCE_BLOCKED, /* still, when the selected time ends */
};

struct wake {
	int64_t ns; /* it can come just before the thread has left its CPU */
	const struct thread *waker; /* NULL for an interrupt, or if unknown */
	uint32_t lane;
};

struct absence {
	struct interval time; /* from leaving a CPU, or from the wake if that was not seen, to getting one */
	const struct thread *thread;
	enum absence_kind kind;
	struct wake wake; /* of ABSENCE_WOKEN */
};

/* Offers those in the selection to the list, each thread's in time order. Any that lost records could hide a
 * turn in is left out. */
void absences_find(const Trace *trace, const struct selection *selection, struct shortlist *out);
