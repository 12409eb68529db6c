#include "recorder/ring_private.h"

#include <errno.h>
#include <fcntl.h>

#include "bundle/file.h"
#include "recorder/descriptor.h"
#include "recorder/ring_layout.h"

struct track track_new(Ring *ring, enum stream_kind kind, uint32_t lane)
{
	return (struct track){
		.ring = ring, .kind = kind, .lane = lane, .fd = -1, .stored = g_byte_array_new()
	};
}

void track_rest(struct track *track)
{
	fd_clear(&track->fd);
}

void track_clear(struct track *track)
{
	track_rest(track);
	g_clear_pointer(&track->path, g_free);
	g_clear_pointer(&track->stored, g_byte_array_unref);
}

/* NULL if that time has been evicted. */
static struct span *span_at(const Ring *ring, uint64_t tsc)
{
	size_t count = ring_spans_until(ring, tsc);

	return count && ring_span(ring, count - 1)->epoch == ring->epoch ? ring_span(ring, count - 1) : NULL;
}

/* Where a chunk goes. */
struct place {
	uint64_t epoch, span; /* span 0: the chunk is too old to keep */
	uint64_t growth_bytes;
	bool opened;
};

static char *place_folder(const struct place *place)
{
	return span_path(place->epoch, place->span);
}

static struct error *file_open(struct track *track, struct place *place)
{
	g_autofree char *folder = place_folder(place);
	g_autofree char *name = stream_file_name(track->kind, track->lane);

	g_free(track->path);
	track->path = g_build_filename(folder, name, NULL);
	track->fd = openat(track->ring->fd, track->path,
			   O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
	place->opened = track->fd >= 0;
	return place->opened ? NULL : error_errno(errno, "cannot create %s", track->path);
}

/* Makes room for the stored chunk. */
static struct error *track_prepare(struct track *track, uint64_t tsc, struct place *out)
{
	Ring *ring = track->ring;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	struct span *span = span_at(ring, tsc);

	if (!span)
		return NULL;

	uint64_t file_bytes = span->number == track->span ? track->file_bytes : 0;
	uint64_t growth_bytes = blocks_for(file_bytes + track->stored->len) - blocks_for(file_bytes);
	struct error *err = ring_reserve(ring, growth_bytes);

	if (err)
		return err;
	span = span_at(ring, tsc);
	if (!span) {
		ring->usage.used_bytes -= growth_bytes;
		return NULL;
	}
	span->allocated_bytes += growth_bytes;
	*out = (struct place){ span->epoch, span->number, .growth_bytes = growth_bytes };
	return NULL;
}

static struct error *track_write(struct track *track, struct place *place)
{
	if (place->span != track->span) {
		track_rest(track);
		track->span = place->span;
		track->file_bytes = 0;
	}
	if (!place->span)
		return NULL;

	struct error *err = track->fd < 0 ? file_open(track, place) : NULL;

	if (err)
		return err;
	err = file_write_all(track->fd, (struct bytes){ track->stored->data, track->stored->len });
	/* Should this fail too, readers step over the torn chunk. */
	if (err && ftruncate(track->fd, (off_t)track->file_bytes) < 0)
		place->growth_bytes = 0;
	return err;
}

static bool track_settle(struct track *track, uint64_t tsc, const struct place *place, struct error *err)
{
	Ring *ring = track->ring;
	g_autofree char *folder = place->opened ? place_folder(place) : NULL;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	struct span *span = span_at(ring, tsc);

	if (folder)
		ring_note_unsynced(ring, folder);
	/* Its span was evicted meanwhile, perhaps before the file could be created. */
	if (!span)
		g_clear_pointer(&err, error_free);
	if (!err) {
		track->sequence++;
		track->file_bytes += track->stored->len;
		ring_note_fill(ring, track->stored->len);
		if (track->fd >= 0)
			ring_note_unsynced(ring, track->path);
	} else {
		span->allocated_bytes -= place->growth_bytes;
		ring->usage.used_bytes -= place->growth_bytes;
	}
	return ring_note_write(ring, err);
}

bool track_append(struct track *track, struct chunk chunk, struct bytes raw)
{
	uint64_t tsc = track->kind == STREAM_STATE ? UINT64_MAX : chunk.first_tsc;
	struct place place = {};

	chunk.kind = track->kind;
	chunk.lane = track->lane;
	chunk.sequence = track->sequence;
	g_byte_array_set_size(track->stored, 0);
	chunk_encode(&chunk, raw, track->stored);

	struct error *err = track_prepare(track, tsc, &place) ?: track_write(track, &place);

	return track_settle(track, tsc, &place, err);
}
