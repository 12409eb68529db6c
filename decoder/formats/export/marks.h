/* The moments that a recording was made for. */
#pragma once

#include "decoder/threads/selection.h"

struct mark {
	uint64_t tsc;
	char *text; /* "trigger: ..." or "signal: ..."; not yet printable */
	const struct thread *thread; /* NULL if no thread caused it */
	bool is_signal;
};

/* An array of struct mark: the triggers in the selected time, and the selected threads' fatal signals, oldest
 * first. */
GArray *marks_find(const Trace *trace, const struct selection *selection);
