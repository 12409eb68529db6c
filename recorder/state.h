/* The thread that follows tasks, mappings, code, clocks and triggers, and writes the state stream. */
#pragma once

#include "recorder/sideband.h"

typedef struct State State;

/* A trigger that went off. */
struct firing {
	uint64_t tsc;
	char *text;
};

struct state_setup {
	Ring *ring;
	Probes *probes;
	Timebase *timebase;
	bool user_code, kernel_code;
	const GPtrArray *triggers;
	/* Runs on the state thread, and takes the text. */
	void (*on_trigger)(void *context, struct firing firing);
	void *context;
};

/* Describes the machine as it is now, and starts the thread. */
[[nodiscard]] struct error *state_open(const struct state_setup *setup, State **out);
void state_free(State *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(State, state_free)

uint64_t state_stack_switch_ip(const State *state);

/* Returns when all up to now, with its code, is in the ring. Any thread. */
void state_flush(State *state);

/* Sets off a trigger that no thread caused, unless `text` is NULL, and hands on all up to now. Any thread. */
void state_trigger(State *state, const char *text);

struct state_figures {
	uint64_t losses, missing_images;
};

/* Any thread. */
struct state_figures state_figures(State *state);
