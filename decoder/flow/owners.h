/*
 * Decides which slice of the schedule each span belongs to. Time says little more than "one of these". But
 * while the trace is unbroken, the owner changes exactly at the kernel's stack switches, by one slice each.
 * So the spans of such a chain share one unknown, and every bound that any of them gives narrows it for all.
 */
#pragma once

#include "decoder/flow/feed.h"

struct owners {
	const GArray *slices;
	struct feed *feed;
	struct tape *tape;
	uint64_t
		switch_ticks; /* the longest that the kernel takes from a switch record to the stack switch */
	bool stops_before_switches; /* the manifest's */
	uint64_t switched_tsc; /* a switch recorded before this was over when the unit began */

	bool open; /* there is a chain */
	bool lost; /* it began at a stack switch that no record tells of */
	int32_t low, high; /* the slices that the present may lie in */
	uint32_t switches;
	size_t first_span;
	int32_t floor; /* no later span lies in an earlier slice */
};

/* Each of these is called before the span that it concerns is opened. */

/* Begins a chain in the kernel. If `between_switches`, no stack switch can be under way. */
void owners_enter_kernel(struct owners *owners, struct horizon horizon, bool between_switches);

/*
 * User code runs now: begins a chain or narrows it. `may_switch` is false if the trace would have to stop for
 * the owner to change. Sets `*new_chain` if a new span must begin here. Returns NULL if the owner is in
 * doubt.
 */
const struct thread *owners_enter_user(struct owners *owners, const struct horizon *exact, bool may_switch,
				       bool *new_chain);

void owners_switch_stack(struct owners *owners);

/* Ends the chain, after its last span was opened, and gives its spans their slices. */
void owners_close(struct owners *owners);

/* When the next slice starts: what a horizon must be held against. */
uint64_t owners_next_tsc(struct owners *owners);

/* When the next switch record after a slice's start comes, or UINT64_MAX. */
uint64_t slice_end_tsc(const GArray *slices, size_t index);

/* The one thread, not counting the idle one if `user`, that has all these slices; or NULL. */
const struct thread *slices_owner(const GArray *slices, size_t first, size_t last, bool user);
