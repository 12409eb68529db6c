/*
 * The spans of all lanes in time order: by start going forwards, by end going backwards. A thread's spans do
 * not overlap, so each thread's come in the order in which they ran. Only units that the selection needs are
 * decoded.
 */
#pragma once

#include "decoder/threads/selection.h"
#include "decoder/threads/workers.h"

typedef struct Merge Merge;

enum direction {
	BACKWARDS = -1,
	NO_DIRECTION = 0, /* of a cursor that has not moved yet */
	FORWARDS = 1,
};

struct merged_span {
	struct batch *batch; /* valid until the next call, or longer with batch_hold() */
	const struct span *span;
	bool opens_batch; /* it is the first that this merge gives of that batch */
};

/* `workers` and the selection's arrays must outlive it. Several merges may share workers, on one thread. */
Merge *merge_new(Workers *workers, const struct selection *selection, enum direction direction);
/*
 * Gives each unit's spans together, and the units by their start. It holds no unit per lane, which saves a
 * large machine's memory when the order of spans does not matter.
 */
Merge *merge_new_by_unit(Workers *workers, const struct selection *selection);
void merge_free(Merge *merge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merge, merge_free)

/* The next whole span that touches the selected time and whose thread passes selection_has_thread(). */
bool merge_next(Merge *merge, struct merged_span *out);
