/*
 * What the ring's source files share. The functions are called under the ring's lock, which drains take and
 * which is therefore never held during file I/O.
 */
#pragma once

#include "recorder/ring.h"
#include "recorder/worker.h"

#define BLOCK_BYTES 4096
/* The folder, its manifest and that manifest's replacement. */
#define EPOCH_BYTES (3 * BLOCK_BYTES)

struct span {
	uint64_t epoch, number;
	uint64_t start_tsc;
	uint64_t allocated_bytes;
};

struct Ring {
	char *path;
	int fd;
	bool durable;
	Worker *evictor;
	GMutex names_lock; /* held while files are deleted or renamed, and taken before `lock` */
	GPtrArray *pins; /* under names_lock */
	GMutex lock;
	struct ring_usage usage;
	int64_t failed_us; /* when a write last did */
	uint64_t epoch;
	GArray *spans; /* oldest first */
	uint64_t span_fill_bytes; /* written since the newest checkpoint */
	void (*on_span_full)(void *context);
	void *context;
	GHashTable *unsynced; /* paths */
	GHashTable *contents; /* struct stored_content, by path */
};

static inline uint64_t blocks_for(uint64_t size_bytes)
{
	return (size_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static inline struct span *ring_span(const Ring *ring, size_t index)
{
	return &g_array_index(ring->spans, struct span, index);
}

static inline struct span *ring_newest_span(const Ring *ring)
{
	return ring_span(ring, ring->spans->len - 1);
}

/* The bytes that a file or folder takes up. */
uint64_t ring_allocated_bytes(const Ring *ring, const char *path);

/* Deletes the oldest spans, but never the last. It lets go of the lock meanwhile. */
void ring_evict_while(Ring *ring, bool (*is_needed)(const Ring *ring, uint64_t bytes), uint64_t bytes);
/* The evictor's work, without the lock. */
void ring_evict_ahead(void *context, enum order order);
/* Deletes the folder of an epoch that has no spans. It needs no lock. */
void ring_delete_epoch(const Ring *ring, uint64_t epoch);
/* Counts `bytes` as used. If the evictor has not made room for them, this does as ring_evict_while(). */
[[nodiscard]] struct error *ring_reserve(Ring *ring, uint64_t bytes);
/* Keeps the figures, and tells the operator when writes begin to fail and when they work again. */
bool ring_note_write(Ring *ring, struct error *err);
void ring_note_unsynced(Ring *ring, const char *path);
void ring_note_fill(Ring *ring, uint64_t bytes);
/* How many spans belong to earlier epochs or start by `tsc`. */
size_t ring_spans_until(const Ring *ring, uint64_t tsc);

void ring_code_take_stock(Ring *ring);
/* Forgets the contents that no surviving span can name. Adds their paths to `paths`, and returns their size.
 */
uint64_t ring_code_expire(Ring *ring, GPtrArray *paths);
