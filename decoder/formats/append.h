#pragma once

#include <glib.h>

#include "bundle/endian.h"

/* The low `size_bytes` of a value, at most 8, little-endian. */
static inline void append_le(GByteArray *out, uint64_t value, size_t size_bytes)
{
	g_byte_array_append(out, to_le64(value).bytes, size_bytes);
}

/* Zeros up to the next multiple of 8. */
static inline void append_padding(GByteArray *out)
{
	append_le(out, 0, -out->len % sizeof(uint64_t));
}
