/* On-disk integers. They wrap byte arrays, so a missed conversion does not compile. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define DEFINE_LITTLE_ENDIAN(bits)                                   \
	typedef struct {                                             \
		uint8_t bytes[(bits) / 8];                           \
	} le##bits;                                                  \
	static inline uint##bits##_t load_le##bits(const void *from) \
	{                                                            \
		uint##bits##_t value;                                \
		memcpy(&value, from, sizeof(value));                 \
		return le##bits##toh(value);                         \
	}                                                            \
	static inline uint##bits##_t from_le##bits(le##bits stored)  \
	{                                                            \
		return load_le##bits(stored.bytes);                  \
	}                                                            \
	static inline le##bits to_le##bits(uint##bits##_t value)     \
	{                                                            \
		le##bits stored;                                     \
		value = htole##bits(value);                          \
		memcpy(stored.bytes, &value, sizeof(value));         \
		return stored;                                       \
	}

DEFINE_LITTLE_ENDIAN(16)
DEFINE_LITTLE_ENDIAN(32)
DEFINE_LITTLE_ENDIAN(64)
