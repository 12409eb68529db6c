/* Makes room. A thread does so ahead of the writers, since deleting a span takes longer than they can wait.
 */
#include "recorder/ring_private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "recorder/folder.h"
#include "recorder/ring_layout.h"

/* For the blocks in which a file system keeps its own books. */
#define SLACK_SHARE 64
/* What can be written while a span is being deleted. */
#define HEADROOM_SHARE 32

static bool file_delete(const Ring *ring, const char *path)
{
	for (size_t i = 0; i < ring->pins->len; i++)
		pin_rescue(ring->pins->pdata[i], path);
	return unlinkat(ring->fd, path, 0) == 0;
}

static bool folder_empty(const Ring *ring, const char *folder)
{
	g_auto(GStrv) names = folder_names(ring->fd, folder);
	bool deleted = false;

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);

		deleted |= file_delete(ring, path);
	}
	return deleted;
}

/* A writer that is late may still create a file in it. */
static void folder_delete(const Ring *ring, const char *folder)
{
	while (unlinkat(ring->fd, folder, AT_REMOVEDIR) < 0 && folder_empty(ring, folder))
		continue;
}

void ring_delete_epoch(const Ring *ring, uint64_t epoch)
{
	g_autofree char *folder = epoch_path(epoch);

	folder_delete(ring, folder);
}

static void span_delete(const Ring *ring, const struct span *span)
{
	g_autofree char *folder = span_path(span->epoch, span->number);
	g_autofree char *name = stream_file_name(STREAM_STATE, 0);
	g_autofree char *state = g_build_filename(folder, name, NULL);

	/* Without its state a span does not count, so a crash leaves no half of one. */
	file_delete(ring, state);
	folder_delete(ring, folder);
}

/* Its bytes count until they are gone. */
static void oldest_span_evict(Ring *ring)
{
	struct span span = *ring_span(ring, 0);
	bool ends_epoch = ring_span(ring, 1)->epoch != span.epoch;
	g_autoptr(GPtrArray) contents = g_ptr_array_new_with_free_func(g_free);

	g_array_remove_index(ring->spans, 0);

	uint64_t code_bytes = ring_code_expire(ring, contents);

	g_mutex_unlock(&ring->lock);
	span_delete(ring, &span);
	if (ends_epoch)
		ring_delete_epoch(ring, span.epoch);
	for (size_t i = 0; i < contents->len; i++)
		file_delete(ring, contents->pdata[i]);
	g_mutex_lock(&ring->lock);
	ring->usage.code_bytes -= code_bytes;
	ring->usage.used_bytes -= span.allocated_bytes + code_bytes + (ends_epoch ? EPOCH_BYTES : 0);
}

void ring_evict_while(Ring *ring, bool (*is_needed)(const Ring *ring, uint64_t bytes), uint64_t bytes)
{
	g_mutex_unlock(&ring->lock);
	g_mutex_lock(&ring->names_lock);
	g_mutex_lock(&ring->lock);
	while (ring->spans->len > 1 && is_needed(ring, bytes))
		oldest_span_evict(ring);
	g_mutex_unlock(&ring->names_lock);
}

static bool lacks_room(const Ring *ring, uint64_t bytes)
{
	return ring->usage.used_bytes + bytes > ring->usage.size_bytes - ring->usage.size_bytes / SLACK_SHARE;
}

static uint64_t headroom_bytes(const Ring *ring)
{
	return ring->usage.size_bytes / HEADROOM_SHARE;
}

void ring_evict_ahead(void *context, enum order order)
{
	Ring *ring = context;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	if (order != ORDER_STOP && lacks_room(ring, headroom_bytes(ring)))
		ring_evict_while(ring, lacks_room, headroom_bytes(ring));
}

struct error *ring_reserve(Ring *ring, uint64_t bytes)
{
	if (lacks_room(ring, bytes))
		ring_evict_while(ring, lacks_room, bytes);
	if (lacks_room(ring, bytes)) {
		/* The only span counts as full, or none would follow to take its place. */
		ring->span_fill_bytes = ring->usage.size_bytes;
		return error_remedy(error_new("the ring is too small for this machine"), "raise --size");
	}
	ring->usage.used_bytes += bytes;
	if (lacks_room(ring, headroom_bytes(ring)))
		worker_nudge(ring->evictor);
	return NULL;
}

Pin *ring_pin(Ring *ring)
{
	Pin *pin = pin_new(ring->fd, ring_epoch(ring));

	g_mutex_lock(&ring->names_lock);
	g_ptr_array_add(ring->pins, pin);
	g_mutex_unlock(&ring->names_lock);
	pin_gather(pin);
	return pin;
}

void ring_pin_finish(Ring *ring, Pin *pin)
{
	pin_gather(pin);
	g_mutex_lock(&ring->names_lock);
	g_ptr_array_remove_fast(ring->pins, pin);
	g_mutex_unlock(&ring->names_lock);
}

void ring_delete(Ring *ring)
{
	g_autoptr(GMutexLocker) names_locker = g_mutex_locker_new(&ring->names_lock);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	for (size_t i = 0; i < ring->spans->len; i++) {
		span_delete(ring, ring_span(ring, i));
		ring_delete_epoch(ring, ring_span(ring, i)->epoch);
	}
	folder_delete(ring, RING_CODE_FOLDER);
	folder_empty(ring, ".");
	rmdir(ring->path);
}
