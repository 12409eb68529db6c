/* The rows of `calls`, as text or JSON. */
#pragma once

#include "decoder/analysis/call_list.h"
#include "decoder/cli/command.h"

typedef struct CallRows CallRows;

CallRows *call_rows_new(struct invocation *invocation);
void call_rows_free(CallRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallRows, call_rows_free)

/* Its context is the CallRows. */
call_sink call_rows_print;
bool call_rows_any(const CallRows *rows);
