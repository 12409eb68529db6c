/* The names of frames, made safe for the output once each, for commands that print millions of them. */
#pragma once

#include "decoder/cli/command.h"
#include "decoder/threads/stack/frame.h"

typedef struct Labels Labels;

Labels *labels_new(const struct invocation *invocation);
void labels_free(Labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labels, labels_free)

/* Writes the name as text; or as a JSON value, which is null for FRAME_FUNCTION without a function. */
void labels_write(Labels *labels, enum frame_kind kind, const struct function *function);
