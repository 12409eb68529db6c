/* A place in the source as people type it: "parser.c:120", with as much of the path as they like. */
#pragma once

#include <stdint.h>

/* Returns the FILE of FILE:LINE, or NULL for other text. Free it with g_free(). */
char *file_line_split(const char *text, uint32_t *out_line);

/* Whether `path`, which may be NULL, ends with the whole components of `ending`. */
bool path_ends_with(const char *path, const char *ending);
