/*
 * The one way to parse untrusted bytes. After an overrun a reader yields zeros and remembers where it
 * happened, so a single reader_finish() covers a whole record.
 */
#pragma once

#include <stddef.h>

#include "bundle/endian.h"
#include "bundle/error.h"

/* Borrowed memory. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

struct reader {
	struct bytes bytes;
	size_t offset;
	size_t overrun_bytes; /* the size of the first read that did not fit, or 0 */
	const char *what;
};

static inline struct reader reader_over(struct bytes bytes, const char *what)
{
	return (struct reader){ .bytes = bytes, .what = what };
}

static inline size_t reader_left(const struct reader *r)
{
	return r->overrun_bytes ? 0 : r->bytes.size - r->offset;
}

/* The next `size` bytes, or an empty range with NULL data after an overrun. */
static inline struct bytes reader_bytes(struct reader *r, size_t size)
{
	if (size > reader_left(r)) {
		if (!r->overrun_bytes)
			r->overrun_bytes = size;
		return (struct bytes){};
	}
	r->offset += size;
	return (struct bytes){ size ? r->bytes.data + r->offset - size : r->bytes.data, size };
}

static inline uint8_t reader_u8(struct reader *r)
{
	struct bytes field = reader_bytes(r, 1);

	return field.size ? field.data[0] : 0;
}

#define DEFINE_READER(bits)                                            \
	static inline uint##bits##_t reader_le##bits(struct reader *r) \
	{                                                              \
		struct bytes field = reader_bytes(r, (bits) / 8);      \
		return field.size ? load_le##bits(field.data) : 0;     \
	}

DEFINE_READER(16)
DEFINE_READER(32)
DEFINE_READER(64)

/* A NUL-terminated string in place, or "" after an overrun. */
const char *reader_string(struct reader *r);

/* Fails if any read did not fit. */
[[nodiscard]] struct error *reader_finish(const struct reader *r);
