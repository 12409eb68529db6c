/* The names of frames, made safe for the output once each, for commands that print millions of them. */
#pragma once

#include "decoder/cli/command.h"
#include "decoder/threads/stack/frame.h"

#define LABEL_SHORT_BYTES 48

/* One cache line. */
struct label {
	char start[LABEL_SHORT_BYTES];
	const char *text; /* NULL if it is not yet known */
	size_t size;
};

struct labels {
	Output *out;
	bool json;
	struct label *known; /* by frame_index() */
	size_t room;
	GStringChunk *texts;
};
typedef struct labels Labels;

Labels *labels_new(const struct invocation *invocation);
void labels_free(Labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labels, labels_free)

void labels_write_any(Labels *labels, uint32_t index, enum frame_kind kind, const struct function *function);

/* Writes the name as text; or as a JSON value, which is null for FRAME_FUNCTION without a function. */
static inline void labels_write(Labels *labels, enum frame_kind kind, const struct function *function)
{
	uint32_t index = frame_kind_index(kind, function);
	Output *out = labels->out;

	if (G_UNLIKELY(index >= labels->room || labels->known[index].size - 1 >= LABEL_SHORT_BYTES)) {
		labels_write_any(labels, index, kind, function);
		return;
	}
	memcpy(output_reserve(out, LABEL_SHORT_BYTES), labels->known[index].start, LABEL_SHORT_BYTES);
	out->used += labels->known[index].size;
}
