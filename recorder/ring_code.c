#include "recorder/ring_private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <xxhash.h>

#include "bundle/file.h"
#include "recorder/descriptor.h"
#include "recorder/folder.h"
#include "recorder/ring_layout.h"

/* Code may take this much of a ring. */
#define CODE_SHARE 2
#define UNFINISHED_SUFFIX ".tmp"

struct stored_content {
	uint64_t allocated_bytes;
	uint64_t holders;
	uint64_t last_span; /* the newest that can name it, once nothing holds it */
};

typedef XXH3_state_t Hasher;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hasher, XXH3_freeState)

static void code_unreserve(Ring *ring, uint64_t bytes)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	ring->usage.code_bytes -= bytes;
	ring->usage.used_bytes -= bytes;
}

void ring_code_take_stock(Ring *ring)
{
	g_auto(GStrv) names = folder_names(ring->fd, RING_CODE_FOLDER);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(RING_CODE_FOLDER, *name, NULL);
		struct stored_content content = { .allocated_bytes = ring_allocated_bytes(ring, path),
						  .last_span = ring->spans->len
								       ? ring_newest_span(ring)->number
								       : 0 };

		/* The folder may have been someone's before it was a ring. */
		if (strspn(*name, "0123456789abcdef") != CONTENT_NAME_BYTES - 1)
			continue;
		if (g_str_has_suffix(path, UNFINISHED_SUFFIX)) {
			unlinkat(ring->fd, path, 0);
			continue;
		}
		ring->usage.code_bytes += content.allocated_bytes;
		ring->usage.used_bytes += content.allocated_bytes;
		g_hash_table_insert(ring->contents, g_steal_pointer(&path),
				    g_memdup2(&content, sizeof(content)));
	}
}

uint64_t ring_code_expire(Ring *ring, GPtrArray *paths)
{
	GHashTableIter iterator;
	uint64_t bytes = 0;
	void *path;

	g_hash_table_iter_init(&iterator, ring->contents);
	for (struct stored_content *content; g_hash_table_iter_next(&iterator, &path, (void **)&content);) {
		if (content->holders || content->last_span >= ring_span(ring, 0)->number)
			continue;
		bytes += content->allocated_bytes;
		g_ptr_array_add(paths, g_strdup(path));
		g_hash_table_iter_remove(&iterator);
	}
	return bytes;
}

/* What evicting every span but the newest would free. */
static uint64_t expirable_bytes(const Ring *ring)
{
	GHashTableIter iterator;
	uint64_t bytes = 0;

	g_hash_table_iter_init(&iterator, ring->contents);
	for (struct stored_content *content; g_hash_table_iter_next(&iterator, NULL, (void **)&content);)
		if (!content->holders && content->last_span < ring_newest_span(ring)->number)
			bytes += content->allocated_bytes;
	return bytes;
}

static uint64_t excess_bytes(const Ring *ring, uint64_t more_bytes)
{
	uint64_t bytes = ring->usage.code_bytes + more_bytes;

	return bytes - MIN(bytes, ring->usage.size_bytes / CODE_SHARE);
}

static bool eviction_helps(const Ring *ring, uint64_t bytes)
{
	return excess_bytes(ring, bytes) && excess_bytes(ring, bytes) <= expirable_bytes(ring);
}

/* Code that is running now counts for more than old trace. */
static struct error *code_reserve(Ring *ring, uint64_t bytes)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	if (excess_bytes(ring, bytes))
		ring_evict_while(ring, eviction_helps, bytes);
	if (excess_bytes(ring, bytes))
		return error_new("it does not fit in the half of --size that code may take");
	ring->usage.code_bytes += bytes;

	struct error *err = ring_reserve(ring, bytes);

	if (err)
		ring->usage.code_bytes -= bytes;
	return err;
}

/* A content on its way into the ring. */
struct copy {
	Ring *ring;
	int fd;
	uint64_t written_bytes, reserved_bytes;
};

static struct error *copy_append(struct copy *copy, uint64_t sequence, struct bytes raw)
{
	g_autoptr(GByteArray) stored = g_byte_array_new();

	chunk_encode(&(struct chunk){ .kind = STREAM_CONTENT, .sequence = sequence }, raw, stored);
	copy->written_bytes += stored->len;

	struct error *err = code_reserve(copy->ring, blocks_for(copy->written_bytes) - copy->reserved_bytes);

	if (err)
		return err;
	copy->reserved_bytes = blocks_for(copy->written_bytes);
	return file_write_all(copy->fd, (struct bytes){ stored->data, stored->len });
}

/* Hashes the source and, given a `copy`, stores it. */
static struct error *source_read(Ring *ring, const struct content_source *source, struct copy *copy,
				 struct content_id *out)
{
	g_autofree uint8_t *raw = g_malloc(CONTENT_CHUNK_BYTES);
	g_autoptr(Hasher) hasher = XXH3_createState();
	struct error *err = NULL;

	XXH3_128bits_reset(hasher);
	for (uint64_t offset = 0; !err && offset < source->size_bytes; offset += CONTENT_CHUNK_BYTES) {
		size_t size = MIN(CONTENT_CHUNK_BYTES, source->size_bytes - offset);

		err = source->read(source->context, offset, size, raw);
		g_mutex_lock(&ring->lock);
		ring->usage.code_read_bytes += size;
		g_mutex_unlock(&ring->lock);
		if (!err)
			XXH3_128bits_update(hasher, raw, size);
		if (!err && copy)
			err = copy_append(copy, offset / CONTENT_CHUNK_BYTES, (struct bytes){ raw, size });
	}
	XXH128_canonicalFromHash((XXH128_canonical_t *)out->bytes, XXH3_128bits_digest(hasher));
	return err;
}

static struct error *copy_write(struct copy *copy, const struct content_source *source, struct content_id id)
{
	struct content_id copied;
	struct error *err = source_read(copy->ring, source, copy, &copied);

	if (err)
		return err;
	if (memcmp(&id, &copied, sizeof(id)) != 0)
		return error_new("it changed while it was read");
	if (copy->ring->durable && !source->is_transient && fdatasync(copy->fd) < 0)
		return error_errno(errno, "cannot write");
	return NULL;
}

static bool content_hold(Ring *ring, const char *path)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	struct stored_content *content = g_hash_table_lookup(ring->contents, path);

	if (content)
		content->holders++;
	return content;
}

static struct error *content_store(Ring *ring, const struct content_source *source, struct content_id id,
				   const char *path)
{
	g_autofree char *unfinished = g_strdup_printf("%s.%d" UNFINISHED_SUFFIX, path, gettid());
	AUTO_FD fd = openat(ring->fd, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct copy copy = { .ring = ring, .fd = fd };
	struct error *err = fd < 0 ? error_errno(errno, "cannot write") : copy_write(&copy, source, id);
	/* An expired copy of the same name may be on its way out. */
	g_autoptr(GMutexLocker) names_locker = g_mutex_locker_new(&ring->names_lock);
	bool stored_meanwhile = !err && content_hold(ring, path);

	if (!err && !stored_meanwhile && renameat(ring->fd, unfinished, ring->fd, path) < 0)
		err = error_errno(errno, "cannot write");
	if (err || stored_meanwhile) {
		unlinkat(ring->fd, unfinished, 0);
		code_unreserve(ring, copy.reserved_bytes);
		return err;
	}

	struct stored_content content = { .allocated_bytes = copy.reserved_bytes, .holders = 1 };
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	g_hash_table_insert(ring->contents, g_strdup(path), g_memdup2(&content, sizeof(content)));
	ring_note_unsynced(ring, RING_CODE_FOLDER);
	if (source->is_transient)
		ring_note_unsynced(ring, path);
	ring_note_fill(ring, copy.reserved_bytes);
	return NULL;
}

struct error *ring_hold_content(Ring *ring, const struct content_source *source, struct content_id *out)
{
	struct content_id id;

	if (!source->size_bytes || source->size_bytes > CONTENT_MAX_BYTES)
		return error_new(source->size_bytes ? "it is larger than 4 GiB" : "it is empty");

	struct error *err = source_read(ring, source, NULL, &id);

	if (err)
		return err;

	g_autofree char *path = content_path(id);

	err = content_hold(ring, path) ? NULL : content_store(ring, source, id, path);
	if (!err)
		*out = id;
	return err;
}

void ring_release_content(Ring *ring, struct content_id id)
{
	g_autofree char *path = content_path(id);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	struct stored_content *content = g_hash_table_lookup(ring->contents, path);

	if (!content)
		return;
	content->holders--;
	content->last_span = ring_newest_span(ring)->number;
}
