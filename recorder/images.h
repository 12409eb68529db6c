/*
 * Gives each piece of code an id, and has it captured once. Files are opened and copied on other threads, so
 * one that hangs holds up no more than itself. One thread calls these, except where noted.
 */
#pragma once

#include "recorder/capture.h"
#include "recorder/mapped_file.h"
#include "recorder/record_sink.h"

typedef struct Images Images;
/* A file that is being looked for. */
typedef struct Opening Opening;

Images *images_new(Ring *ring);
void images_free(Images *images);

/* Starts to look for a mapping's file, while its process may still be there. */
Opening *images_open(Images *images, const struct mapped_file *file);
/* Its image's id. This waits only briefly, and uses up `opening`. */
uint64_t images_resolve(Images *images, Opening *opening);

/* Whether the image is memory without a file. */
bool images_is_anonymous(Images *images, uint64_t id);

/* The id of a copy of memory. It keeps references; `symbols` may be NULL. */
uint64_t images_add_memory(Images *images, const char *path, GBytes *content, GBytes *symbols);

/* Puts the image's record, unless this span has it already. */
void images_mention(Images *images, uint64_t id, struct record_sink sink);
/* Puts the records of the images that were captured since the last call. */
void images_report(Images *images, struct record_sink sink);

/* Around a checkpoint: the images that it does not mention are forgotten. */
void images_begin_checkpoint(Images *images);
void images_end_checkpoint(Images *images);

/* Waits for the captures that have been asked for, while they make progress. Any thread. */
void images_settle(Images *images);

/* How many of the known images have no content. Any thread. */
uint64_t images_missing(Images *images);
