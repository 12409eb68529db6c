/* The small text files of /proc and /sys. */
#pragma once

#include <stdint.h>

#include "bundle/error.h"

/* Its text without the final newline, or NULL. Free it with g_free(). */
char *kernel_file_text(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* The number that a file in `folder` starts with, or 0 if there is no such file. */
uint64_t kernel_file_number(const char *folder, const char *name, unsigned base);
