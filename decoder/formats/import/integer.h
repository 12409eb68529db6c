#pragma once

#include <stdint.h>

#include "bundle/error.h"

/* Decimal, or hexadecimal after "0x". Other leading zeros are refused: tools disagree on what they mean. */
[[nodiscard]] struct error *integer_parse(const char *text, uint64_t max, uint64_t *out);
