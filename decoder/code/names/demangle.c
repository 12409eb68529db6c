#include "decoder/code/names/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

/* A symbol refers back to its own parts, so a short one can stand for gigabytes. */
#define MAX_NAME_BYTES (64U << 10)

struct sink {
	GString *text;
	jmp_buf too_long;
};

static void take(const char *piece, size_t size, void *context)
{
	struct sink *sink = context;

	if (size > MAX_NAME_BYTES - sink->text->len)
		longjmp(sink->too_long, 1);
	g_string_append_len(sink->text, piece, size);
}

/* Rust goes first, since its older symbols also parse as C++. */
static bool demangle_into(GString *text, const char *symbol, int options)
{
	struct sink sink = { .text = text };

	if (setjmp(sink.too_long))
		return false;
	if (rust_demangle_callback(symbol, options, take, &sink))
		return true;
	g_string_truncate(text, 0);
	return cplus_demangle_v3_callback(symbol, options, take, &sink);
}

char *demangle(const char *symbol, enum demangle_style style)
{
	if (!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R"))
		return g_strdup(symbol);

	GString *text = g_string_new(NULL);

	if (!demangle_into(text, symbol, style == DEMANGLE_FULL ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS))
		g_string_assign(text, symbol);
	return g_string_free(text, FALSE);
}
