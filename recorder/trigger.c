#include "recorder/trigger.h"

#include "bundle/quantity.h"

typedef struct trigger Trigger;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trigger, trigger_free)

static struct error *malformed(const char *text)
{
	return error_remedy(
		error_new("\"%s\" is not a trigger", text),
		"write crash, crash:COMM, slow:BINARY:FUNCTION:TIME, call:BINARY:FUNCTION or runqueue:TIME");
}

static struct error *function_parse(const char *text, Trigger *trigger)
{
	const char *colon = strchr(text, ':');

	if (!colon || colon == text || !colon[1])
		return malformed(trigger->text);
	trigger->binary = g_strndup(text, colon - text);
	trigger->function = g_strdup(colon + 1);
	return NULL;
}

static struct error *slow_parse(const char *text, Trigger *trigger)
{
	const char *colon = strrchr(text, ':');
	g_autofree char *place = g_strndup(text, colon ? colon - text : 0);

	return function_parse(place, trigger) ?: duration_parse(colon + 1, &trigger->threshold_ns);
}

static struct error *fields_parse(const char *kind, const char *rest, Trigger *trigger)
{
	if (g_ascii_strcasecmp(kind, "crash") == 0 && (!rest || *rest)) {
		trigger->kind = TRIGGER_CRASH;
		trigger->comm = g_strdup(rest);
		return NULL;
	}
	if (rest && g_ascii_strcasecmp(kind, "slow") == 0) {
		trigger->kind = TRIGGER_SLOW;
		return slow_parse(rest, trigger);
	}
	if (rest && g_ascii_strcasecmp(kind, "call") == 0) {
		trigger->kind = TRIGGER_CALL;
		return function_parse(rest, trigger);
	}
	if (rest && g_ascii_strcasecmp(kind, "runqueue") == 0) {
		trigger->kind = TRIGGER_RUNQUEUE;
		return duration_parse(rest, &trigger->threshold_ns);
	}
	return malformed(trigger->text);
}

struct error *trigger_parse(const char *text, struct trigger **out)
{
	g_autoptr(Trigger) trigger = g_new0(Trigger, 1);
	g_auto(GStrv) parts = g_strsplit(text, ":", 2);

	trigger->text = g_strdup(text);

	struct error *err = parts[0] ? fields_parse(parts[0], parts[1], trigger) : malformed(text);

	if (!err)
		*out = g_steal_pointer(&trigger);
	return err;
}

void trigger_free(struct trigger *trigger)
{
	if (!trigger)
		return;
	g_free(trigger->text);
	g_free(trigger->comm);
	g_free(trigger->binary);
	g_free(trigger->function);
	g_free(trigger);
}

/* The kernel keeps only the start of a name. */
static bool crash_matches(const Trigger *trigger, const struct notice *notice)
{
	return trigger->kind == TRIGGER_CRASH && signal_is_crash(notice->signal.number) &&
	       (!trigger->comm || strncmp(trigger->comm, notice->comm, COMM_BYTES - 1) == 0 ||
		strncmp(trigger->comm, notice->process_comm, COMM_BYTES - 1) == 0);
}

static char *describe(const Trigger *trigger, const struct notice *notice)
{
	g_autofree char *thread = g_strdup_printf("%.*s (tid %d)", COMM_BYTES, notice->comm, notice->tid);

	if (trigger->kind == TRIGGER_CRASH)
		return g_strdup_printf("%s: SIG%s in %s", trigger->text, sigabbrev_np(notice->signal.number),
				       thread);
	if (trigger->kind == TRIGGER_CALL)
		return g_strdup_printf("%s: by %s", trigger->text, thread);
	return g_strdup_printf("%s: %.3f ms in %s", trigger->text, (double)notice->trigger.duration_ns / 1e6,
			       thread);
}

char *triggers_match(const GPtrArray *triggers, const struct notice *notice)
{
	for (size_t i = 0; i < triggers->len; i++) {
		const Trigger *trigger = triggers->pdata[i];

		if ((notice->kind == NOTICE_TRIGGER && notice->trigger.index == i) ||
		    (notice->kind == NOTICE_SIGNAL && crash_matches(trigger, notice)))
			return describe(trigger, notice);
	}
	return NULL;
}
