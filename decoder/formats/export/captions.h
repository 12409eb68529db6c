/*
 * Names as viewers get them: printable, of bounded length, and one object for each text, so that functions
 * which share a name are one to a viewer. One thread per set.
 */
#pragma once

#include "decoder/threads/stack/frame.h"

/* A longer name keeps its start, and ends with its length and a hash that tells it from its like. */
#define CAPTION_MAX_BYTES 1024

struct caption {
	uint32_t number; /* dense, in the order of first use */
	char text[];
};

struct captions {
	GHashTable *by_text;
	GPtrArray *by_frame_index;
};
typedef struct captions Captions;

Captions *captions_new(void);
void captions_free(Captions *captions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Captions, captions_free)

/* Captions live as long as their set. */
const struct caption *caption_of(Captions *captions, const char *name);
const struct caption *caption_printf(Captions *captions, const char *format, ...) G_GNUC_PRINTF(2, 3);
const struct caption *caption_of_new_frame(Captions *captions, const struct frame *frame);

static inline const struct caption *caption_of_frame(Captions *captions, const struct frame *frame)
{
	const GPtrArray *known = captions->by_frame_index;
	uint32_t index = frame_index(frame);

	return G_LIKELY(index < known->len && known->pdata[index]) ? known->pdata[index]
								   : caption_of_new_frame(captions, frame);
}

/* Its name at that time; for a thread without one, "tid 4711". */
const struct caption *caption_of_thread(Captions *captions, const struct thread *thread, uint64_t tsc);

/* From each struct process to its main thread as of `tsc`, where that is known: the one to name it after. */
GHashTable *leaders_find(const Trace *trace, uint64_t tsc);
