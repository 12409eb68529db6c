/* Copies one piece of code into the ring. These calls take long, and a file can block them. Any thread. */
#pragma once

#include "bundle/record.h"
#include "recorder/ring.h"

/* The ring holds its contents until capture_clear(). */
struct capture {
	enum image_kind kind;
	struct content_id content, symbols;
	GBytes *build_id; /* or NULL */
	char *missing; /* NULL if there is a content */
	bool may_succeed_later; /* the disk or a queue was full */
};

/* A large file loses its debug sections. One that is not ELF becomes `other_kind`, and is not copied if that
 * is anonymous. */
struct capture capture_file(Ring *ring, int fd, enum image_kind other_kind);

/* `symbols` may be NULL. */
struct capture capture_memory(Ring *ring, enum image_kind kind, GBytes *content, GBytes *symbols);

/* Frees `reason`. */
struct capture capture_failed(enum image_kind kind, struct error *reason);

void capture_clear(struct capture *capture, Ring *ring);
