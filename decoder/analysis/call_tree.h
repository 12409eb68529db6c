/*
 * Turns a thread's stored calls into listed ones. They were stored before their outermost callers were known,
 * so it puts those in the place of each ground, and counts depths from them.
 */
#pragma once

#include "decoder/analysis/call_list.h"

/* What all threads share. */
struct call_outlet {
	struct call_store *store;
	const struct call_filter *filter;
	GHashTable *outer_frames; /* the pass's */
	GHashTable *outer_outcomes; /* by a ground's serial, a GArray for the outer frames found on it */
	call_sink *sink;
	void *context;
	bool stopped;
};

/* Lasts from one batch to the next. */
struct call_tree {
	const struct thread *thread;
	const GArray *outer; /* the frames of the present chain, innermost first; or NULL */
};

/* It changes the calls, so a pile can be sent only once. */
void call_tree_send(struct call_tree *tree, const struct call_pile *pile, struct call_outlet *outlet);
