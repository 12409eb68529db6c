/* The kernel's code over time: the copy that `perf record --kcore` made, and the patches that it saw. */
#pragma once

#include "decoder/formats/import/import.h"
#include "decoder/formats/import/perf_event.h"

typedef struct PerfKernel PerfKernel;

PerfKernel *perf_kernel_new(void);
void perf_kernel_free(PerfKernel *kernel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfKernel, perf_kernel_free)

/* A TEXT_POKE record. */
[[nodiscard]] struct error *perf_kernel_take_patch(PerfKernel *kernel, const struct perf_event *event);

/* Adds the code in `kcore_dir`, over any kernel mappings that the draft has from time 0. */
[[nodiscard]] struct error *perf_kernel_write(PerfKernel *kernel, const char *kcore_dir,
					      struct import *import);
