/*
 * A folder that holds the newest chunks within a size. Time is divided into spans, each of which starts with
 * a checkpoint; the oldest span is deleted to make room. Any thread.
 */
#pragma once

#include "bundle/manifest.h"
#include "recorder/pin.h"

typedef struct Ring Ring;

/* Creates the folder, locks it and takes stock of what earlier recorders left. A `durable` ring is synced. */
[[nodiscard]] struct error *ring_open(const char *path, uint64_t size_bytes, bool durable, Ring **out);
Ring *ring_ref(Ring *ring);
void ring_unref(Ring *ring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ring, ring_unref)

/* Deletes a temporary ring. */
void ring_delete(Ring *ring);

int ring_fd(const Ring *ring);
uint64_t ring_epoch(Ring *ring);

/* Starts an epoch, whose first span answers for all time before its second. */
[[nodiscard]] struct error *ring_begin_epoch(Ring *ring);
[[nodiscard]] struct error *ring_describe_epoch(Ring *ring, const Manifest *description);

/* `call` runs, on any thread and under the ring's lock, when the newest span is full. */
void ring_on_span_full(Ring *ring, void (*call)(void *context), void *context);
bool ring_span_is_full(Ring *ring);
/* Starts a span now. The caller writes its checkpoint and then calls ring_checkpoint_done(). One thread. */
bool ring_begin_span(Ring *ring);
void ring_checkpoint_done(Ring *ring);
/* When the first span after the one that holds `tsc` starts, or UINT64_MAX. */
uint64_t ring_span_end(Ring *ring, uint64_t tsc);

/* One stream's way into the ring. One thread per track. */
struct track {
	Ring *ring;
	enum stream_kind kind;
	uint32_t lane;
	uint64_t sequence;
	uint64_t span, file_bytes;
	char *path;
	int fd;
	GByteArray *stored;
};

struct track track_new(Ring *ring, enum stream_kind kind, uint32_t lane);
void track_clear(struct track *track);
/* Closes its file before a long pause, in which the file would keep its blocks even if evicted. */
void track_rest(struct track *track);

/*
 * Numbers and compresses a chunk, and appends it to the span of its first_tsc; state goes to the newest.
 * Returns false if it could not be written. The ring reports why, and is left as it was.
 */
[[nodiscard]] bool track_append(struct track *track, struct chunk chunk, struct bytes raw);

/* Puts what was appended since the last call on the disk. */
void ring_sync(Ring *ring);

/*
 * Pins what the epoch holds now. Until ring_pin_finish(), which must come before the pin is used or freed, it
 * also gets the state and code that are added. Writers and eviction go on meanwhile.
 */
Pin *ring_pin(Ring *ring);
void ring_pin_finish(Ring *ring, Pin *pin);

struct ring_usage {
	uint64_t size_bytes, used_bytes, code_bytes;
	uint64_t oldest_tsc; /* 0 until this epoch wraps */
	uint64_t written_bytes, failed_writes;
	uint64_t code_read_bytes; /* shows that capturing makes progress */
	bool failing; /* a write has failed lately */
};

struct ring_usage ring_usage(Ring *ring);

/* Bytes to be stored as a content. They are read twice. */
struct content_source {
	uint64_t size_bytes;
	struct error *(*read)(void *context, uint64_t offset, size_t size, uint8_t *out);
	void *context;
	bool is_transient; /* no later boot will use it, so it is synced with the chunks and not at once */
};

/* Stores a content unless the ring has it, and holds it there. */
[[nodiscard]] struct error *ring_hold_content(Ring *ring, const struct content_source *source,
					      struct content_id *out);
/* It is deleted with the span that is newest now, unless it is held again. */
void ring_release_content(Ring *ring, struct content_id id);
