/* The code that a perf.data's records name: its mappings, and the search for the files behind them. */
#pragma once

#include "decoder/formats/import/import.h"
#include "decoder/formats/import/perf_event.h"

typedef struct PerfCode PerfCode;

PerfCode *perf_code_new(struct import *import);
void perf_code_free(PerfCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfCode, perf_code_free)

/* An MMAP, MMAP2, KSYMBOL or build id record. */
[[nodiscard]] struct error *perf_code_take(PerfCode *code, const struct perf_event *event);

/* Only the files of processes that ran are looked for. */
void perf_code_note_running(PerfCode *code, int32_t pid);

/* Adds an image for each file that was mapped, with its content or the reason why it has none. */
void perf_code_finish(PerfCode *code, bool has_kcore);
