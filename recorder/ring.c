#include "recorder/ring_private.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "bundle/file.h"
#include "bundle/search.h"
#include "recorder/descriptor.h"
#include "recorder/folder.h"
#include "recorder/log.h"
#include "recorder/ring_layout.h"
#include "recorder/timebase.h"

#define SPANS_PER_RING 16
/* The history is shorter by this much after an eviction. */
#define SPAN_MAX_BYTES (256U << 20)
#define RECOVERY_US (2 * G_TIME_SPAN_SECOND)

uint64_t ring_allocated_bytes(const Ring *ring, const char *path)
{
	struct stat status;

	return fstatat(ring->fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0 ? 0
									 : (uint64_t)status.st_blocks * 512;
}

static uint64_t folder_allocated_bytes(const Ring *ring, const char *folder)
{
	g_auto(GStrv) names = folder_names(ring->fd, folder);
	uint64_t bytes = ring_allocated_bytes(ring, folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);

		bytes += ring_allocated_bytes(ring, path);
	}
	return bytes;
}

bool ring_note_write(Ring *ring, struct error *err)
{
	bool was_failing = ring->usage.failing;

	if (!err) {
		/* On a full disk, small chunks still fit into the ends of their files. */
		ring->usage.failing = was_failing && g_get_monotonic_time() - ring->failed_us < RECOVERY_US;
		if (was_failing && !ring->usage.failing)
			log_line("%s can be written again", ring->path);
		return true;
	}
	ring->failed_us = g_get_monotonic_time();
	ring->usage.failing = true;
	ring->usage.failed_writes++;
	if (was_failing)
		error_free(err);
	else
		log_error(error_context(err, "losing trace: %s", ring->path));
	return false;
}

void ring_note_unsynced(Ring *ring, const char *path)
{
	if (ring->durable && !g_hash_table_contains(ring->unsynced, path))
		g_hash_table_add(ring->unsynced, g_strdup(path));
}

static struct error *folder_prepare(Ring *ring)
{
	struct error *err = private_folder_claim(ring->path, "ring", &ring->fd);

	if (!err && mkdirat(ring->fd, RING_CODE_FOLDER, 0700) < 0 && errno != EEXIST)
		return error_errno(errno, "cannot write to the ring %s", ring->path);
	return err;
}

static void epoch_take_stock(Ring *ring, uint64_t epoch)
{
	g_autofree char *folder = epoch_path(epoch);
	g_autoptr(GArray) numbers = folder_numbers(ring->fd, folder, SPAN_PREFIX);

	ring->epoch = epoch;
	if (numbers->len)
		ring->usage.used_bytes += EPOCH_BYTES;
	else
		ring_delete_epoch(ring, epoch);
	for (size_t i = 0; i < numbers->len; i++) {
		struct span span = { .epoch = epoch, .number = g_array_index(numbers, uint64_t, i) };
		g_autofree char *path = span_path(epoch, span.number);

		span.allocated_bytes = folder_allocated_bytes(ring, path);
		ring->usage.used_bytes += span.allocated_bytes;
		g_array_append_val(ring->spans, span);
	}
}

/* A ring that outgrew its file system would stop, and never wrap. */
static void fit_file_system(Ring *ring)
{
	struct statvfs status;

	if (fstatvfs(ring->fd, &status) < 0 || !status.f_blocks)
		return;

	uint64_t room_bytes = ring->usage.used_bytes + status.f_bavail * status.f_frsize / 10 * 9;

	if (room_bytes < ring->usage.size_bytes) {
		ring->usage.size_bytes = room_bytes;
		log_line("%s has room for a ring of only %" PRIu64 " MiB", ring->path, room_bytes >> 20);
	}
}

struct error *ring_open(const char *path, uint64_t size_bytes, bool durable, Ring **out)
{
	g_autoptr(Ring) ring = g_atomic_rc_box_new(Ring);

	*ring = (Ring){ .path = g_strdup(path),
			.fd = -1,
			.durable = durable,
			.usage = { .size_bytes = size_bytes, .used_bytes = 2 * BLOCK_BYTES },
			.spans = g_array_new(FALSE, FALSE, sizeof(struct span)),
			.evictor = worker_new(ring_evict_ahead, ring),
			.pins = g_ptr_array_new(),
			.unsynced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
			.contents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };

	struct error *err = folder_prepare(ring);

	if (err)
		return err;

	g_autoptr(GArray) epochs = folder_numbers(ring->fd, ".", EPOCH_PREFIX);

	for (size_t i = 0; i < epochs->len; i++)
		epoch_take_stock(ring, g_array_index(epochs, uint64_t, i));
	ring_code_take_stock(ring);
	fit_file_system(ring);
	worker_start(ring->evictor, "evict");
	*out = g_steal_pointer(&ring);
	return NULL;
}

static void ring_clear(void *data)
{
	Ring *ring = data;

	worker_free(ring->evictor);
	fd_clear(&ring->fd);
	g_ptr_array_unref(ring->pins);
	g_array_unref(ring->spans);
	g_hash_table_unref(ring->unsynced);
	g_hash_table_unref(ring->contents);
	g_free(ring->path);
}

Ring *ring_ref(Ring *ring)
{
	return g_atomic_rc_box_acquire(ring);
}

void ring_unref(Ring *ring)
{
	if (ring)
		g_atomic_rc_box_release_full(ring, ring_clear);
}

int ring_fd(const Ring *ring)
{
	return ring->fd;
}

uint64_t ring_epoch(Ring *ring)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	return ring->epoch;
}

/* It lets go of the lock meanwhile. */
static struct error *folder_create(Ring *ring, const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);

	g_mutex_unlock(&ring->lock);
	struct error *err =
		mkdirat(ring->fd, path, 0700) < 0 ? error_errno(errno, "cannot create %s", path) : NULL;

	g_mutex_lock(&ring->lock);
	ring_note_unsynced(ring, parent);
	return err;
}

/* It makes no room, so that there is always a span to evict in its favour. The slack covers its folder. */
static struct error *span_add(Ring *ring, bool is_first)
{
	struct span span = { ring->epoch, ring->spans->len ? ring_newest_span(ring)->number + 1 : 1,
			     .allocated_bytes = BLOCK_BYTES };
	g_autofree char *path = span_path(span.epoch, span.number);
	struct error *err = folder_create(ring, path);

	ring->span_fill_bytes = 0;
	if (err)
		return err;
	span.start_tsc = is_first ? 0 : tsc_now();
	ring->usage.used_bytes += span.allocated_bytes;
	g_array_append_val(ring->spans, span);
	return NULL;
}

struct error *ring_begin_epoch(Ring *ring)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	g_autofree char *path = epoch_path(++ring->epoch);

	ring->usage.used_bytes += EPOCH_BYTES;
	return error_context(folder_create(ring, path) ?: span_add(ring, true) ?: ring_reserve(ring, 0), "%s",
			     ring->path);
}

struct error *ring_describe_epoch(Ring *ring, const Manifest *description)
{
	g_autofree char *name = epoch_manifest_path(ring_epoch(ring));
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", ring->fd, name);
	Manifest empty = *description;

	empty.end_tsc = empty.start_tsc; /* readers refuse a window that ends before it starts */

	g_autofree char *text = manifest_format(&empty);
	g_autoptr(PendingFile) file = NULL;

	return error_context(pending_file_open(path, &file)
				     ?: file_write_all(pending_file_fd(file), (struct bytes){ (uint8_t *)text, strlen(text) })
				     ?: pending_file_commit(file),
			     "%s", ring->path);
}

void ring_on_span_full(Ring *ring, void (*call)(void *context), void *context)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	ring->on_span_full = call;
	ring->context = context;
}

static bool span_is_full(const Ring *ring)
{
	return ring->span_fill_bytes >= MIN(ring->usage.size_bytes / SPANS_PER_RING, SPAN_MAX_BYTES);
}

void ring_note_fill(Ring *ring, uint64_t bytes)
{
	ring->usage.written_bytes += bytes;
	ring->span_fill_bytes += bytes;
	if (span_is_full(ring) && ring->on_span_full)
		ring->on_span_full(ring->context);
}

bool ring_span_is_full(Ring *ring)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	return span_is_full(ring);
}

bool ring_begin_span(Ring *ring)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	struct error *err = span_add(ring, false);

	return !err || ring_note_write(ring, err);
}

void ring_checkpoint_done(Ring *ring)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	/* Otherwise a large checkpoint would fill its span and call for the next. */
	ring->span_fill_bytes = 0;
}

size_t ring_spans_until(const Ring *ring, uint64_t tsc)
{
	return FIRST_WHERE(i, ring->spans->len,
			   ring_span(ring, i)->start_tsc > tsc && ring_span(ring, i)->epoch == ring->epoch);
}

uint64_t ring_span_end(Ring *ring, uint64_t tsc)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	size_t next = ring_spans_until(ring, tsc);

	return next < ring->spans->len ? ring_span(ring, next)->start_tsc : UINT64_MAX;
}

void ring_sync(Ring *ring)
{
	g_mutex_lock(&ring->lock);
	g_autoptr(GHashTable) paths = ring->unsynced;

	ring->unsynced = g_hash_table_new_similar(paths);
	g_mutex_unlock(&ring->lock);

	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, paths);
	for (void *path; g_hash_table_iter_next(&iterator, &path, NULL);) {
		AUTO_FD fd = openat(ring->fd, path, O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && fdatasync(fd) < 0)
			log_error(error_errno(errno, "cannot sync %s/%s", ring->path, (char *)path));
	}
}

struct ring_usage ring_usage(Ring *ring)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	struct ring_usage usage = ring->usage;

	usage.oldest_tsc = ring->spans->len && ring_span(ring, 0)->epoch == ring->epoch
				   ? ring_span(ring, 0)->start_tsc
				   : 0;
	return usage;
}
