/* Durations and sizes as people type them. */
#pragma once

#include <stdint.h>

#include "bundle/error.h"

/* "250us", "1.5 ms", "2s", "3m", "1h". The unit is required, except on 0. */
[[nodiscard]] struct error *duration_parse(const char *text, uint64_t *out_ns);

/* "4096", "64K", "1.5G", "16MiB". The units are powers of 1024. */
[[nodiscard]] struct error *size_parse(const char *text, uint64_t *out_bytes);
