/* The rows of `timeline`, as text in one column or several, or as JSON. */
#pragma once

#include "decoder/cli/labels.h"
#include "decoder/threads/sideband.h"

/* It tells of a frame, of a span or of the sideband: one of the three is set. */
struct timeline_row {
	const char *event;
	uint64_t tsc;
	const struct thread *thread; /* may be NULL */
	const struct stack *stack; /* with a frame */
	const struct frame *frame;
	bool closes;
	const struct merged_span *span;
	const struct sideband_event *sideband;
};

struct timeline_printer {
	struct invocation *invocation;
	Labels *labels;
	bool bounds, wall; /* in text; JSON always has both */
	GPtrArray *columns; /* the threads that are side by side, or NULL */
	uint64_t wall_second; /* that `wall_text` is in */
	char wall_text[WALL_TEXT_BYTES];
};

void timeline_print_titles(struct timeline_printer *printer);
void timeline_print(struct timeline_printer *printer, const struct timeline_row *row);
