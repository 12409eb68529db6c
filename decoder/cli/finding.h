/* The words and the JSON in which findings name threads, durations and places in code. */
#pragma once

#include "decoder/analysis/stopwatch.h"
#include "decoder/cli/command.h"

/* For printf, until the end of the enclosing block. */
#define DURATION(ns) duration_format(ns, (char[DURATION_TEXT_BYTES]){})

uint64_t ns_between(const struct invocation *invocation, uint64_t from_tsc, uint64_t to_tsc);
void say_moment(const struct invocation *invocation, uint64_t tsc);
/* "worker (pid 12, tid 13)". `thread` may be NULL. */
void say_thread(Output *out, const struct thread *thread, uint64_t tsc);

/* For --tid. Free it with g_free(). */
char *tid_text(const struct thread *thread, uint64_t tsc);

/* "running 2.10 us, blocked 5.00 ms": the parts that are not 0. */
void say_parts(Output *out, const struct time_parts *parts);
/* "duration_ns", "running_ns", "interrupts_ns", "runnable_ns" and "blocked_ns" */
void json_parts(Output *out, const struct time_parts *parts);

/* An address as a thread saw it. */
struct spot {
	const struct thread *thread;
	uint64_t tsc;
	uint64_t ip;
};

/* "parse at parser.c:120", or without debug information "parse+0x1c in libfoo.so". Free it with g_free(). */
char *spot_describe(const struct invocation *invocation, struct spot spot);
/* Its function's name, or NULL where there is no code. */
const char *spot_function(const struct invocation *invocation, struct spot spot);
void say_spot(const struct invocation *invocation, struct spot spot);
/* "ip", "file", "source", "line" and perhaps "inlined_function". */
void json_source(const struct invocation *invocation, struct spot spot);
/* An object with those and "function". */
void json_spot(const struct invocation *invocation, const char *key, struct spot spot);
