/* An address space over time: which code lay at an address at a given moment. */
#pragma once

#include "decoder/code/image.h"

typedef struct Space Space;

static inline bool ip_is_kernel(uint64_t ip)
{
	return (int64_t)ip < 0;
}

/* A range of addresses and the code in it. An address lies at offset `ip - bias` of the image. */
struct mapping {
	const struct image *image; /* NULL where nothing is mapped */
	uint64_t start, end;
	uint64_t bias;
	/* Where its names come from: the code beneath a patch, otherwise the same as above. */
	const struct image *named_image;
	uint64_t named_bias;
};

/* Up to `size` bytes from `ip` on; none if the bundle lacks the code. */
static inline struct bytes mapping_code(const struct mapping *mapping, uint64_t ip, size_t size)
{
	if (!mapping->image || !mapping->image->content)
		return (struct bytes){};
	return content_read(mapping->image->content, ip - mapping->bias, size);
}

/* Starts as what `parent`, which may be NULL, held at `fork_tsc`. */
Space *space_new(Space *parent, uint64_t fork_tsc);
void space_free(Space *space);

/* These build the history, on one thread and in time order, before the first question. */
void space_map(Space *space, uint64_t tsc, uint64_t start, uint64_t size_bytes, const struct image *image,
	       uint64_t offset);
void space_clear(Space *space, uint64_t tsc);

/* The range around `ip` that no change, at any time, ever divides, with what it held at `tsc`. Any thread. */
struct mapping space_find(Space *space, uint64_t ip, uint64_t tsc);

/* How many changes there were up to `tsc`; `*next_tsc` is the time of the next one, or UINT64_MAX. */
uint32_t space_generation(const Space *space, uint64_t tsc, uint64_t *next_tsc);
