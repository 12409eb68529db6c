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

void json_call_id(Output *out, const struct id *id)
{
	char text[ID_TEXT_BYTES];

	id_format(id, text);
	json_string(out, "id", text);
}

struct location {
	const struct function *function;
	uint64_t offset;
	struct source_frame source; /* the innermost */
	bool inlined;
};

static struct location locate(const struct invocation *invocation, struct spot spot)
{
	struct mapping mapping = trace_mapping(invocation->trace, spot.thread, spot.ip, spot.tsc);
	g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	struct location location = { .function = symbols_function(invocation->symbols, &mapping, spot.ip) };

	location.offset = spot.ip - function_ip(location.function, &mapping);
	symbols_source(invocation->symbols, &mapping, spot.ip, sources);
	if (sources->len)
		location.source = g_array_index(sources, struct source_frame, 0);
	location.inlined = sources->len > 1 && location.source.function;
	return location;
}

char *spot_describe(const struct invocation *invocation, struct spot spot)
{
	struct location at = locate(invocation, spot);
	const char *name = function_name(at.function);

	if (!at.function->image)
		return g_strdup_printf("0x%" PRIx64 " (no code there)", spot.ip);
	if (at.source.file && at.source.line) {
		g_autofree char *file = g_path_get_basename(at.source.file);

		return at.inlined ? g_strdup_printf("%s at %s:%u (in inlined %s)", name, file, at.source.line,
						    at.source.function)
				  : g_strdup_printf("%s at %s:%u", name, file, at.source.line);
	}

	g_autofree char *place =
		at.offset ? g_strdup_printf("%s+0x%" PRIx64, name, at.offset) : g_strdup(name);

	return at.function->symbol ? g_strdup_printf("%s in %s", place, function_file(at.function))
				   : g_steal_pointer(&place);
}

void say_spot(const struct invocation *invocation, struct spot spot)
{
	g_autofree char *text = spot_describe(invocation, spot);

	output_name(invocation->out, text, 0);
}

static void json_location(Output *out, uint64_t ip, const struct location *at)
{
	json_address(out, "ip", ip);
	json_string(out, "file", function_file(at->function));
	json_string(out, "source", at->source.file);
	json_number(out, "line", at->source.line);
	if (at->inlined)
		json_string(out, "inlined_function", at->source.function);
}

void json_source(const struct invocation *invocation, struct spot spot)
{
	struct location at = locate(invocation, spot);

	json_location(invocation->out, spot.ip, &at);
}

void json_spot(const struct invocation *invocation, const char *key, struct spot spot)
{
	struct location at = locate(invocation, spot);

	json_open(invocation->out, key, '{');
	json_string(invocation->out, "function", at.function->image ? function_name(at.function) : NULL);
	json_location(invocation->out, spot.ip, &at);
	json_close(invocation->out, '}');
}
