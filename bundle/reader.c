#include "bundle/reader.h"

const char *reader_string(struct reader *r)
{
	size_t left = reader_left(r);
	size_t length = left ? strnlen((const char *)r->bytes.data + r->offset, left) : 0;
	struct bytes string = reader_bytes(r, length + 1);

	return string.size ? (const char *)string.data : "";
}

struct error *reader_finish(const struct reader *r)
{
	if (!r->overrun_bytes)
		return NULL;
	return error_new("%s: %zu bytes wanted at offset %zu, %zu left", r->what, r->overrun_bytes, r->offset,
			 r->bytes.size - r->offset);
}
