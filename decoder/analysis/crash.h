/* What led to a fatal signal, from the trace just before it. */
#pragma once

#include "decoder/analysis/last_branches.h"
#include "decoder/threads/stack/stacks.h"

/* Linux maps nothing below this. */
#define NULL_PAGE_BYTES 65536

enum crash_cause {
	CRASH_OTHER, /* nothing more is known than the signal and the place */
	CRASH_BAD_RETURN,
	CRASH_STACK_PROTECTOR,
	CRASH_NULL_CALL,
	CRASH_WILD_CALL, /* to some other address without code */
	CRASH_STACK_OVERFLOW,
	CRASH_FAULT, /* any other instruction that faulted */
	CRASH_CAUSES
};

/* A return that did not reach its caller. */
struct bad_return {
	struct snapshot stack; /* with the function that returned on top; no frames if there was none */
	struct id id;
	uint64_t expected_ip;
	uint64_t actual_ip;
	bool arrived; /* otherwise it faulted, and the trace does not hold the address */
};

struct crash {
	const struct record *signal;
	const struct thread *thread;
	/* User frames, and markers between them. Its `ip` is the instruction that faulted, if one did. */
	struct snapshot stack;
	bool handled; /* the program's handler raised the signal again: all this is from before it */
	enum crash_cause cause;
	/* The frame that the cause is about, and the instruction in it; NULL if that frame is gone. */
	const struct frame *culprit;
	uint64_t culprit_ip;
	struct bad_return bad_return;
	/* They end at the crash; or, for a program that gave up, at its call to this function. */
	const struct frame *gave_up_in;
	struct last_branches branches;
	GArray *siblings; /* struct snapshot: the other threads of the process */
	size_t silent_siblings; /* those that have no snapshot */
};
typedef struct crash Crash;

/* The selected RECORD_SIGNAL records, as const struct record *, oldest first. */
GPtrArray *crash_signals(const Trace *trace, const struct selection *selection);

const struct thread *crash_thread(const Trace *trace, const struct record *signal);

Crash *crash_examine(Workers *workers, const struct record *signal, uint64_t look_back, size_t branch_count);
void crash_free(Crash *crash);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Crash, crash_free)
