/* What the public header leaves opaque. */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/library/flightpt.h"
#include "decoder/threads/item.h"

struct listed_thread {
	struct flightpt_thread shown;
	const struct thread *thread;
};

struct flightpt_trace {
	Trace *trace;
	_Atomic unsigned int jobs;
	GArray *threads; /* struct listed_thread; NULL until they are asked for */
};

struct flightpt_cursor {
	const Trace *trace;
	GArray *tids;
	Workers *workers;
	Cursor *cursor;
	const struct item *item; /* NULL if it is not on one */
	/* The answers that were last given. */
	struct flightpt_item shown;
	char id[ID_TEXT_BYTES];
	struct flightpt_symbol symbol;
	struct disassembly disassembly;
	struct flightpt_source source;
	struct flightpt_event event;
};

/* Takes `err`. NULL stays NULL. */
struct flightpt_error *error_publish(struct error *err);
