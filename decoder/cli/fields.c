#include "decoder/cli/fields.h"

#include <inttypes.h>

void text_time(Output *out, const struct timebase *timebase, uint64_t tsc)
{
	if (timebase->timed)
		output_time(out, timebase_ns(timebase, tsc));
	else
		output_name(out, "-", TIME_WIDTH);
}

void text_thread_title(Output *out, const struct thread *thread, uint64_t tsc)
{
	const struct identity *identity = thread_identity(thread, tsc);

	if (thread->idle) {
		output_printf(out, "idle thread of CPU %u", thread->idle_lane);
		return;
	}
	output_printf(out, "thread %d%s", identity->tid, *identity->comm ? " " : "");
	output_name(out, identity->comm, 0);
	output_printf(out, " (pid %d)", thread->process->pid);
}

void json_id(Output *out, const struct id *id)
{
	char text[ID_TEXT_BYTES];

	id_format(id, text);
	json_string(out, "id", text);
}

void json_time(struct invocation *invocation, const char *key, uint64_t tsc)
{
	if (invocation->trace->timebase.timed)
		json_number(invocation->out, key, timebase_ns(&invocation->trace->timebase, tsc));
	else
		json_string(invocation->out, key, NULL);
}

void json_cpu(struct invocation *invocation, uint32_t lane)
{
	if (invocation->trace->manifest->per_thread)
		json_string(invocation->out, "cpu", NULL);
	else
		json_number(invocation->out, "cpu", lane);
}

void json_thread(struct invocation *invocation, const struct thread *thread, uint64_t tsc)
{
	Output *out = invocation->out;

	if (!thread) {
		json_string(out, "pid", NULL);
		json_string(out, "tid", NULL);
		json_string(out, "comm", NULL);
		return;
	}

	const struct identity *identity = thread_identity(thread, tsc);

	json_number(out, "pid", thread->process->pid);
	json_number(out, "tid", identity->tid);
	json_string(out, "comm", identity->comm);
}

void json_gap(struct invocation *invocation, const struct span *span)
{
	Output *out = invocation->out;

	json_string(out, "cause", gap_cause_name(span->cause));
	if (span->ip)
		json_address(out, "address", span->ip);
	if (span->image) {
		json_string(out, "file", span->image->name ?: span->image->path);
		json_string(out, "build_id", span->image->build_id);
	}
}

char *image_describe(const struct image *image)
{
	GString *text = g_string_new(image->name ?: image->path);

	if (!text->len)
		g_string_append(text, "code without a name");
	if (*image->build_id)
		g_string_append_printf(text, " (build id %s)", image->build_id);
	if (image->missing)
		g_string_append_printf(text, ": %s", image->missing);
	return g_string_free(text, FALSE);
}

char *gap_describe(const struct span *span)
{
	GString *text = g_string_new(gap_cause_name(span->cause));
	g_autofree char *image = span->image ? image_describe(span->image) : NULL;

	if (span->ip)
		g_string_append_printf(text, " at 0x%" PRIx64, span->ip);
	if (image)
		g_string_append_printf(text, " in %s", image);
	return g_string_free(text, FALSE);
}
