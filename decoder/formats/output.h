/*
 * Buffered text, fast enough for a row per instruction. The first failure to write is remembered,
 * and what follows is dropped: long loops check output_failed(), and output_finish() gives the reason.
 */
#pragma once

#include "bundle/reader.h"

#define OUTPUT_BUFFER_BYTES (64U << 10)
/* Writing this much, and keeping a part, costs less than a call of memset() or memcpy(). */
#define OUTPUT_BLOCK_BYTES 64

struct output {
	int fd;
	struct error *error;
	bool replaces; /* fd is a file that is emptied just before the first write */
	bool needs_comma; /* the open JSON object or array has a member */
	size_t used;
	char buffer[OUTPUT_BUFFER_BYTES];
};
typedef struct output Output;

/* Does not take over `fd`. */
Output *output_new(int fd);
void output_free(Output *out);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)

void output_flush(Output *out);
/* Flushes, and hands over the first failure. Its code is EPIPE if the reader left. */
[[nodiscard]] struct error *output_finish(Output *out);

static inline bool output_failed(const Output *out)
{
	return out->error;
}

/* Room for `size` bytes, at most the buffer's. Add what was written to `used`, or call output_keep(). */
static inline char *output_reserve(Output *out, size_t size)
{
	if (G_UNLIKELY(size > OUTPUT_BUFFER_BYTES - out->used))
		output_flush(out);
	return out->buffer + out->used;
}

static inline void output_keep(Output *out, const char *end)
{
	out->used = end - out->buffer;
}

void output_large(Output *out, const void *data, size_t size);

static inline void output_bytes(Output *out, const void *data, size_t size)
{
	if (G_UNLIKELY(size > OUTPUT_BUFFER_BYTES - out->used)) {
		output_large(out, data, size);
		return;
	}
	memcpy(out->buffer + out->used, data, size);
	out->used += size;
}

/* For our own words. */
static inline void output_text(Output *out, const char *text)
{
	output_bytes(out, text, strlen(text));
}

void output_printf(Output *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
void output_many_spaces(Output *out, size_t count);

static inline void output_spaces(Output *out, size_t count)
{
	if (G_UNLIKELY(count > OUTPUT_BLOCK_BYTES)) {
		output_many_spaces(out, count);
		return;
	}
	memset(output_reserve(out, OUTPUT_BLOCK_BYTES), ' ', OUTPUT_BLOCK_BYTES);
	out->used += count;
}

/* For names from a trace: made printable, then padded to at least `width` columns. */
void output_name(Output *out, const char *name, size_t width);
/* Right-aligned in at least `width` columns. */
void output_number(Output *out, uint64_t number, size_t width);
void output_signed(Output *out, int64_t number);
/* "0x400ba7" */
void output_hex(Output *out, uint64_t number);
/* A moment, in seconds with nine decimals and an "s", which --from and --at take back: "0.001234567s" */
void output_time(Output *out, int64_t ns);

/* "87 ns", "1.23 us", "45.6 ms", "7.89 s" */
#define DURATION_TEXT_BYTES 24
const char *duration_format(uint64_t ns, char out[DURATION_TEXT_BYTES]);
/* The same, but it returns the length. */
size_t duration_put(uint64_t ns, char out[DURATION_TEXT_BYTES]);
