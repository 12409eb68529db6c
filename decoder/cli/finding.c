#include "decoder/cli/finding.h"

#include <inttypes.h>

uint64_t ns_between(const struct invocation *invocation, uint64_t from_tsc, uint64_t to_tsc)
{
	const struct timebase *timebase = &invocation->trace->timebase;

	return timebase_ns(timebase, to_tsc) - timebase_ns(timebase, from_tsc);
}

void say_moment(const struct invocation *invocation, uint64_t tsc)
{
	output_time(invocation->out, timebase_ns(&invocation->trace->timebase, tsc));
}

void say_thread(Output *out, const struct thread *thread, uint64_t tsc)
{
	if (!thread || thread->idle) {
		output_text(out, thread ? "the idle thread" : "an unknown thread");
		return;
	}

	const struct identity *identity = thread_identity(thread, tsc);

	output_name(out, *identity->comm ? identity->comm : "a thread", 0);
	if (identity->tid == thread->process->pid)
		output_printf(out, " (pid %d)", identity->tid);
	else
		output_printf(out, " (pid %d, tid %d)", thread->process->pid, identity->tid);
}

char *tid_text(const struct thread *thread, uint64_t tsc)
{
	return g_strdup_printf("%d", thread ? thread_identity(thread, tsc)->tid : TID_IDLE);
}

void say_parts(Output *out, const struct time_parts *parts)
{
	for (enum time_part part = 0; part < TIME_PARTS; part++)
		if (part == PART_RUNNING || parts->ns[part])
			output_printf(out, "%s%s %s", part == PART_RUNNING ? "" : ", ", time_part_name(part),
				      DURATION(parts->ns[part]));
}

void json_parts(Output *out, const struct time_parts *parts)
{
	static const char *const keys[TIME_PARTS] = { "running_ns", "interrupts_ns", "runnable_ns",
						      "blocked_ns" };

	json_number(out, "duration_ns", (int64_t)time_parts_sum(parts));
	for (size_t i = 0; i < TIME_PARTS; i++)
		json_number(out, keys[i], (int64_t)parts->ns[i]);
}

struct location {
	const struct function *function;
	uint64_t offset;
	struct source_frame source, outer; /* they differ in inlined code */
	bool inlined;
};

static struct location locate(const struct invocation *invocation, struct spot spot)
{
	struct mapping mapping = trace_mapping(invocation->trace, spot.thread, spot.ip, spot.tsc);
	g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	struct location location = { .function = symbols_function(invocation->symbols, &mapping, spot.ip) };

	location.offset = spot.ip - function_ip(location.function, &mapping);
	symbols_source(invocation->symbols, &mapping, spot.ip, sources);
	if (sources->len) {
		location.source = g_array_index(sources, struct source_frame, 0);
		location.outer = g_array_index(sources, struct source_frame, sources->len - 1);
	}
	location.inlined = sources->len > 1 && location.source.function;
	/* The compiler has put a part that it split off back into its function. */
	if (location.inlined && g_strcmp0(location.source.function, location.outer.function) == 0)
		location = (struct location){ location.function, location.offset, location.source,
					      location.source, false };
	return location;
}

static void append_line(GString *text, const struct source_frame *source)
{
	g_autofree char *file = g_path_get_basename(source->file);

	g_string_append_printf(text, " at %s:%u", file, source->line);
}

char *spot_describe(const struct invocation *invocation, struct spot spot)
{
	struct location at = locate(invocation, spot);

	if (!at.function->image)
		return g_strdup_printf("0x%" PRIx64 " (no code there)", spot.ip);

	GString *text = g_string_new(function_name(at.function));

	if (at.outer.file && at.outer.line) {
		append_line(text, &at.outer);
	} else {
		if (at.offset)
			g_string_append_printf(text, "+0x%" PRIx64, at.offset);
		if (at.function->symbol)
			g_string_append_printf(text, " in %s", function_file(at.function));
	}
	if (at.inlined && at.source.file) {
		g_string_append_printf(text, ", in inlined %s", at.source.function);
		append_line(text, &at.source);
	}
	return g_string_free(text, FALSE);
}

const char *spot_function(const struct invocation *invocation, struct spot spot)
{
	const struct function *function = locate(invocation, spot).function;

	return function->image ? function_name(function) : NULL;
}

void say_spot(const struct invocation *invocation, struct spot spot)
{
	g_autofree char *text = spot_describe(invocation, spot);

	output_name(invocation->out, text, 0);
}

void json_source(const struct invocation *invocation, struct spot spot)
{
	struct location at = locate(invocation, spot);
	Output *out = invocation->out;

	json_address(out, "ip", spot.ip);
	json_string(out, "file", function_file(at.function));
	json_string(out, "source", at.source.file);
	json_number(out, "line", at.source.line);
	if (at.inlined)
		json_string(out, "inlined_function", at.source.function);
}

void json_spot(const struct invocation *invocation, const char *key, struct spot spot)
{
	json_open(invocation->out, key, '{');
	json_string(invocation->out, "function", spot_function(invocation, spot));
	json_source(invocation, spot);
	json_close(invocation->out, '}');
}
