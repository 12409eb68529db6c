/* Follows the jitdump files that processes map, on threads of its own, and posts their code as events. */
#pragma once

#include "recorder/event.h"
#include "recorder/timebase.h"

typedef struct JitReader JitReader;

JitReader *jit_reader_new(Timebase *timebase, GAsyncQueue *inbox);
void jit_reader_free(JitReader *reader);

/* Starts to follow the file if its name is a jitdump's. One thread calls this and the next. */
bool jit_reader_offer(JitReader *reader, int32_t pid, const struct mapped_file *file);
/* The process is gone: its file is read to the end and closed. */
void jit_reader_end(JitReader *reader, int32_t pid);

/* Waits until what the files hold now is posted, unless one hangs. Any thread. */
void jit_reader_settle(JitReader *reader);
