/* The fields that the rows of several commands have in common. */
#pragma once

#include "decoder/cli/command.h"
#include "decoder/flow/id.h"

#define TIME_WIDTH 12

/* "0.001234567s", or for a trace without time a dash in a column of TIME_WIDTH. */
void text_time(Output *out, const struct timebase *timebase, uint64_t tsc);
/* "thread 4711 redis-server (pid 4700)", without the end of the line. */
void text_thread_title(Output *out, const struct thread *thread, uint64_t tsc);

/* "id" */
void json_id(Output *out, const struct id *id);
/* "time_ns": null for a trace without time. */
void json_time(struct invocation *invocation, const char *key, uint64_t tsc);
/* "cpu": null for a per-thread trace. */
void json_cpu(struct invocation *invocation, uint32_t lane);
/* "pid", "tid" and "comm" as of `tsc`; null for an unknown owner. */
void json_thread(struct invocation *invocation, const struct thread *thread, uint64_t tsc);
/* "cause", and for missing or wrong code "address", "file" and "build_id". */
void json_gap(struct invocation *invocation, const struct span *span);
/* The same in words. Free it with g_free(); it is not yet printable. */
char *gap_describe(const struct span *span);
char *image_describe(const struct image *image);
