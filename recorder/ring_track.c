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

static struct error *file_open(struct track *track, const struct span *span)
{
	g_autofree char *folder = span_path(span->epoch, span->number);
	g_autofree char *name = stream_file_name(track->kind, track->lane);

	g_free(track->path);
	track->path = g_build_filename(folder, name, NULL);
	track->fd = openat(track->ring->fd, track->path,
			   O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (track->fd < 0)
		return error_errno(errno, "cannot create %s", track->path);
	ring_note_unsynced(track->ring, folder);
	return NULL;
}

/* Makes room for the stored chunk and opens its file, or leaves none open if the chunk is too old to keep. */
static struct error *track_prepare(struct track *track, uint64_t tsc, uint64_t *out_growth_bytes)
{
	Ring *ring = track->ring;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	struct span *span = span_at(ring, tsc);

	if (!span || span->number != track->span)
		track_rest(track);
	if (!span)
		return NULL;
	if (span->number != track->span) {
		track->span = span->number;
		track->file_bytes = 0;
	}

	uint64_t growth_bytes =
		blocks_for(track->file_bytes + track->stored->len) - blocks_for(track->file_bytes);
	struct error *err = ring_reserve(ring, growth_bytes);

	if (err)
		return err;
	span = span_at(ring, tsc);
	if (!span) {
		ring->usage.used_bytes -= growth_bytes;
		track_rest(track);
		return NULL;
	}
	span->allocated_bytes += growth_bytes;
	*out_growth_bytes = growth_bytes;
	return track->fd < 0 ? file_open(track, span) : NULL;
}

static bool track_settle(struct track *track, uint64_t tsc, uint64_t growth_bytes, struct error *err)
{
	Ring *ring = track->ring;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	if (!err) {
		track->sequence++;
		track->file_bytes += track->stored->len;
		ring_note_fill(ring, track->stored->len);
		if (track->fd >= 0)
			ring_note_unsynced(ring, track->path);
	} else if (span_at(ring, tsc)) {
		span_at(ring, tsc)->allocated_bytes -= growth_bytes;
		ring->usage.used_bytes -= growth_bytes;
	}
	return ring_note_write(ring, err);
}

bool track_append(struct track *track, struct chunk chunk, struct bytes raw)
{
	uint64_t tsc = track->kind == STREAM_STATE ? UINT64_MAX : chunk.first_tsc, growth_bytes = 0;

	chunk.kind = track->kind;
	chunk.lane = track->lane;
	chunk.sequence = track->sequence;
	g_byte_array_set_size(track->stored, 0);
	chunk_encode(&chunk, raw, track->stored);

	struct error *err = track_prepare(track, tsc, &growth_bytes);

	if (!err && track->fd >= 0) {
		err = file_write_all(track->fd, (struct bytes){ track->stored->data, track->stored->len });
		/* Should this fail too, readers step over the torn chunk. */
		if (err && ftruncate(track->fd, (off_t)track->file_bytes) < 0)
			growth_bytes = 0;
	}
	return track_settle(track, tsc, growth_bytes, err);
}
