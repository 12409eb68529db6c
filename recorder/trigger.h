/* What --on asks the recorder to watch for. */
#pragma once

#include "bpf/events.h"
#include "bundle/reader.h"

enum trigger_kind {
	TRIGGER_CRASH,
	TRIGGER_SLOW,
	TRIGGER_CALL,
	TRIGGER_RUNQUEUE,
};

struct trigger {
	enum trigger_kind kind;
	char *text; /* as it was typed */
	char *comm; /* crash: NULL for any */
	char *binary, *function; /* slow and call */
	uint64_t threshold_ns; /* slow and runqueue */
};

[[nodiscard]] struct error *trigger_parse(const char *text, struct trigger **out);
void trigger_free(struct trigger *trigger);

/* If the notice sets off one of the triggers, says which and why. Otherwise NULL. Free it with g_free(). */
char *triggers_match(const GPtrArray *triggers, const struct notice *notice);
