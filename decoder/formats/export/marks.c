#include "decoder/formats/export/marks.h"

static void mark_clear(void *mark)
{
	g_free(((struct mark *)mark)->text);
}

static int mark_compare(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return (a->tsc > b->tsc) - (a->tsc < b->tsc);
}

static void add_mark(const Trace *trace, const struct selection *selection, const struct record *record,
		     GArray *marks)
{
	const struct signal_record *signal = &record->signal;
	const struct trigger_record *trigger = &record->trigger;
	/* A snapshot's window can end just before what asked for it. */
	struct mark mark = { .tsc = MIN(record->tsc, trace->manifest->end_tsc),
			     .is_signal = record->kind == RECORD_SIGNAL };

	if (mark.tsc < selection->from_tsc || mark.tsc > selection->to_tsc)
		return;
	if (mark.is_signal) {
		mark.thread = tasks_find(trace->tasks, 0, signal->pid, signal->tid, record->tsc);
		if (!selection_has_thread_at(selection, mark.thread, record->tsc))
			return;
		mark.text = g_strdup_printf("signal: %s", g_strsignal(signal->number));
	} else {
		mark.text = g_strconcat("trigger: ", trigger->text, NULL);
		mark.thread = tasks_find(trace->tasks, 0, trigger->pid, trigger->tid, record->tsc);
	}
	g_array_append_val(marks, mark);
}

GArray *marks_find(const Trace *trace, const struct selection *selection)
{
	const Manifest *manifest = trace->manifest;
	struct record cause = { RECORD_TRIGGER, manifest->trigger_tsc ?: manifest->end_tsc,
				.trigger = { TID_UNKNOWN, TID_UNKNOWN, manifest->trigger } };
	GArray *marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
	bool has_cause = !*manifest->trigger;

	g_array_set_clear_func(marks, mark_clear);
	for (size_t i = 0; i < trace->state->len; i++) {
		const struct record *record = &g_array_index(trace->state, struct record, i);

		if (record->kind == RECORD_TRIGGER || record->kind == RECORD_SIGNAL)
			add_mark(trace, selection, record, marks);
		has_cause |= record->kind == RECORD_TRIGGER && record->tsc == cause.tsc;
	}
	if (!has_cause)
		add_mark(trace, selection, &cause, marks);
	g_array_sort(marks, mark_compare);
	return marks;
}
