/* The times that threads spent off their CPUs, and who ended them. It needs no PT. */
#pragma once

#include "decoder/formats/export/shortlist.h"
#include "decoder/threads/selection.h"

struct absence {
	struct interval time; /* from leaving a CPU, or from the wake if that was not seen, to getting one */
	const struct thread *thread;
	bool preempted; /* it stayed runnable */
	bool woken; /* the rest holds only then */
	int64_t wake_ns;
	const struct thread *waker; /* NULL for an interrupt, or if unknown */
	uint32_t wake_lane;
};

/* Offers those in the selection to the list, each thread's in time order. Any that lost records could hide a
 * turn in is left out. */
void absences_find(const Trace *trace, const struct selection *selection, struct shortlist *out);
