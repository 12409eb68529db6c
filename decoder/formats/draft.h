/*
 * A bundle in the making. Pieces are compressed into an unlinked temporary file as they come, so memory
 * grows only with the number of lanes. A failure is kept until draft_save(). One thread per draft.
 */
#pragma once

#include "bundle/cutter.h"
#include "bundle/manifest.h"
#include "bundle/record.h"

typedef struct Draft Draft;

/* Starts from a copy of `description`, or with NULL from an empty one for x86-64. */
Draft *draft_new(const Manifest *description);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/*
 * To be filled in at any time before the draft is saved. If start_tsc stays 0, the window and its origin
 * start with the first PT. If end_tsc stays 0, it ends at the last PSB or schedule record.
 */
Manifest *draft_manifest(Draft *draft);

void draft_add_state(Draft *draft, const struct record *record);

/* In time order. A lane's schedule counts as complete for all time, except where a RECORD_LOSS says not. */
void draft_add_schedule(Draft *draft, uint32_t lane_number, const struct record *record);

/* Takes the lane's PT. It belongs to the draft, which flushes it at the end of the window. */
Cutter *draft_cutter(Draft *draft, uint32_t lane_number);

/* For a lane without a cutter: its next chunk of PT, already cut. Its number is raised if it must be. */
void draft_add_pt_chunk(Draft *draft, const struct chunk *chunk, struct bytes raw);

/* The same for a lane that takes no single records: its schedule is complete only where these say so. */
void draft_add_schedule_chunk(Draft *draft, const struct chunk *chunk, struct bytes raw);

/* Stores the bytes unless they are there already. Empty bytes have no id. */
struct content_id draft_add_content(Draft *draft, struct bytes bytes);

/* Writes the bundle as a pending file, or for "-" to standard output. Nothing can be added afterwards. */
[[nodiscard]] struct error *draft_save(Draft *draft, const char *path);
