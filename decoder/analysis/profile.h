/* An exact profile: every instruction and every tick of CPU time goes to the frame that it was spent in. */
#pragma once

#include "decoder/threads/stack/stacks.h"

struct profile_entry {
	const struct function *function; /* NULL for a marker */
	enum frame_kind kind;
	uint64_t calls; /* that were seen entering */
	uint64_t insns; /* its own */
	uint64_t self_ticks;
	uint64_t total_ticks; /* with its callees; time under recursion counts once */
	uint64_t idle_ticks; /* the part of self_ticks that idle threads spent */
};

/* An array of struct profile_entry, in no order. The workers must have the stack pass's digester. */
GArray *profile_measure(Workers *workers, const struct selection *selection, uint64_t look_back);
