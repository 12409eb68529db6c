/* The bundles in a spool. One that --on-bundle has shipped has an empty file beside it that says so. */
#pragma once

#include <stdint.h>

#include "bundle/error.h"

/* The paths of the bundles that are still to be shipped, oldest first. Free them with g_strfreev(). */
char **spool_unshipped(const char *folder);
void spool_mark_shipped(const char *bundle);

/* Deletes the oldest bundles until `wanted_bytes` more fit; none if that cannot be done. */
[[nodiscard]] struct error *spool_make_room(const char *folder, uint64_t cap_bytes, uint64_t wanted_bytes,
					    bool spares_unshipped);

/* Deletes what a recorder that died while writing left behind. */
void spool_tidy(const char *folder);
