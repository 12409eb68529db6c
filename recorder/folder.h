/* Listing folders, and having one to oneself. A `role` is "ring" or "spool". */
#pragma once

#include <stdint.h>

#include "bundle/error.h"

/* The names in a folder, in no order; none if it cannot be read. Free them with g_strfreev(). */
char **folder_names(int parent_fd, const char *path);

/* The numbers that follow `prefix` in a folder's names, as a sorted array of uint64_t. */
GArray *folder_numbers(int parent_fd, const char *path, const char *prefix);

/* Opens and locks it. The error's code is EWOULDBLOCK while a recorder has it. */
[[nodiscard]] struct error *folder_lock(const char *path, const char *role, int *out_fd);

/* Creates it if need be, and locks it. One that other users can write is refused. */
[[nodiscard]] struct error *private_folder_claim(const char *path, const char *role, int *out_fd);
