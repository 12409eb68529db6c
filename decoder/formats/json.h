/* JSON, written straight to an output. */
#pragma once

#include "decoder/formats/output.h"

/* A row is an object on a line of its own. A key is ours, and is NULL inside an array. */
void json_row_begin(Output *out);
void json_row_end(Output *out);
/* `bracket` is one of { [ and } ]. */
void json_open(Output *out, const char *key, char bracket);
void json_close(Output *out, char bracket);
/* NULL gives null. Any bytes come out as valid JSON that is also safe in a terminal and in an HTML script. */
void json_string(Output *out, const char *key, const char *value);
/* As strings, which keep all 64 bits. */
void json_address(Output *out, const char *key, uint64_t value);
void json_tsc(Output *out, const char *key, uint64_t value);

/* The key alone, for a value that the caller writes. In line, its length is a constant. */
static inline void json_key(Output *out, const char *key)
{
	size_t size = key ? strlen(key) : 0;
	char *at = output_reserve(out, size + strlen(",\"\":"));

	*at = ',';
	at += out->needs_comma;
	out->needs_comma = true;
	if (key) {
		*at++ = '"';
		at = mempcpy(at, key, size);
		*at++ = '"';
		*at++ = ':';
	}
	output_keep(out, at);
}

static inline void json_number(Output *out, const char *key, int64_t value)
{
	json_key(out, key);
	output_signed(out, value);
}

static inline void json_bool(Output *out, const char *key, bool value)
{
	json_key(out, key);
	if (value)
		output_text(out, "true");
	else
		output_text(out, "false");
}
