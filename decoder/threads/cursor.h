/*
 * A position among the selected instructions and events, which are ordered by time, then lane, then their
 * place in the lane. It holds a few units per lane, however far it moves. One thread per cursor.
 *
 * Every move returns the item that it reached, which is valid until the next move, or NULL past an end.
 */
#pragma once

#include "decoder/flow/id.h"
#include "decoder/threads/track.h"

typedef struct Cursor Cursor;

enum cursor_filter {
	CURSOR_ALL,
	CURSOR_INSNS_AND_GAPS,
	CURSOR_EVENTS,
};

/* `workers` and the selection's arrays must outlive it. */
Cursor *cursor_new(Workers *workers, const struct selection *selection, enum cursor_filter filter);
void cursor_free(Cursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cursor, cursor_free)

/* A new cursor steps to the first item or the last. One that ran off an end stays there until it turns. */
const struct item *cursor_step(Cursor *cursor, enum direction direction);

/* To the first item at or after `tsc`; or, backwards, to the last at or before it. */
const struct item *cursor_seek_time(Cursor *cursor, uint64_t tsc, enum direction direction);

/*
 * To the item with that id; if the filter leaves it out, to the next in `direction`. Fails, without moving,
 * if the bundle has no such id or the selection leaves it out.
 */
[[nodiscard]] struct error *cursor_seek_id(Cursor *cursor, const struct id *id, enum direction direction,
					   const struct item **out);
