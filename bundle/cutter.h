/* Cuts one lane's PT into chunks at PSBs, and accounts for what is missing. One thread per cutter. */
#pragma once

#include "bundle/chunk.h"

typedef struct Cutter Cutter;

/* The packets between two PSBs. */
struct psb_segment {
	uint64_t start_tsc, end_tsc; /* the end is UINT64_MAX if it came in a guest */
	bool starts_in_kernel;
};

struct cutter_options {
	uint32_t lane;
	bool live; /* each `near_tsc` was read after the bytes that it comes with were made */
	/* Takes each chunk, ready for chunk_encode(). `raw` is valid during the call. */
	void (*emit)(void *context, struct chunk *chunk, struct bytes raw);
	/* Optional: says why a whole segment is to be left out, or GAP_NONE. */
	enum gap_cause (*drop)(void *context, const struct psb_segment *segment);
	void *context;
};

Cutter *cutter_new(const struct cutter_options *options);
void cutter_free(Cutter *cutter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cutter, cutter_free)

/* Takes the next bytes, cut anywhere. `near_tsc` is any full TSC of about their time, for the top 8 bits. */
void cutter_feed(Cutter *cutter, struct bytes bytes, uint64_t near_tsc);

/* Tracing stopped at `tsc`, between two packets: emits all that is held. Later bytes continue it. */
void cutter_flush(Cutter *cutter, uint64_t tsc);

/* After a flush: tracing was off, for `cause`, until `tsc` at the latest. Later bytes still continue. */
void cutter_pause(Cutter *cutter, enum gap_cause cause, uint64_t tsc);

/*
 * Bytes are missing from `tsc` on: emits all that is held, and skips to the next PSB. A gap has one cause,
 * the first, unless a flush has just ended it.
 */
void cutter_lose(Cutter *cutter, enum gap_cause cause, uint64_t tsc);

/* For bytes that may have been overwritten before they were read: what goes back in time is then lost. */
void cutter_drop_repeats(Cutter *cutter);
