/* The code in a bundle. Contents are decompressed piece by piece as they are read. Any thread may read. */
#pragma once

#include "bundle/bundle.h"
#include "bundle/record.h"

typedef struct Images Images;
typedef struct Content Content;

/* A file or a piece of memory that held code. It lives as long as its Images. */
struct image {
	enum image_kind kind;
	const char *path; /* "" for code given in line */
	const char *build_id; /* in hex, or "" */
	const char *missing; /* why it has no bytes, or NULL */
	const char
		*name; /* of code given in line: a JIT function or a BPF program. "" for a patch, else NULL */
	struct image_record record; /* as stored; zeros for code given in line */
	Content *content; /* NULL if missing; images with the same bytes share one */
	Content *symbols; /* text in the form of /proc/kallsyms, or NULL */
};

Images *images_new(Bundle *bundle);
void images_free(Images *images);

/* These three build the set, on one thread. The records' strings and bytes must outlive it. */
void images_describe(Images *images, const struct image_record *record);
/* An id that no record describes gives a missing image. */
const struct image *images_find(Images *images, uint64_t id);
const struct image *images_add_code(Images *images, const struct code_record *record);

/* Up to `size` bytes from `offset`: fewer at the end or before damage. They stay valid, each at its offset in
 * one buffer. */
struct bytes content_read(Content *content, uint64_t offset, uint64_t size);
uint64_t content_size(const Content *content);

/* NULL if the bundle lacks it. Only while the images are being described. */
Content *images_content(Images *images, struct content_id id);
