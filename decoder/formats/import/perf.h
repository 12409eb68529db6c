/* Recordings of `perf record -e intel_pt//`, in file, pipe or directory form. */
#pragma once

#include "decoder/formats/import/import.h"
#include "decoder/formats/import/input.h"

/* The kernel's code is taken from a kcore_dir beside `data`, if there is one. */
[[nodiscard]] struct error *import_perf(struct import *import, Input *data);
