#include "bundle/error.h"

#include <stdio.h>

#include "bundle/text.h"

#define FORMATTED(format)                                              \
	({                                                             \
		va_list arguments;                                     \
		va_start(arguments, format);                           \
		char *formatted = g_strdup_vprintf(format, arguments); \
		va_end(arguments);                                     \
		formatted;                                             \
	})

struct error *error_new(const char *format, ...)
{
	struct error *err = g_new0(struct error, 1);

	err->message = FORMATTED(format);
	return err;
}

struct error *error_errno(int code, const char *format, ...)
{
	g_autofree char *attempt = FORMATTED(format);
	struct error *err = error_new("%s: %s", attempt, g_strerror(code));

	err->code = code;
	return err;
}

struct error *error_context(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;
	g_autofree char *context = FORMATTED(format);
	g_autofree char *cause = err->message;

	err->message = g_strconcat(context, ": ", cause, NULL);
	return err;
}

struct error *error_remedy(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;
	g_free(err->remedy);
	err->remedy = FORMATTED(format);
	return err;
}

void error_free(struct error *err)
{
	if (!err)
		return;
	g_free(err->message);
	g_free(err->remedy);
	g_free(err);
}

void error_report(struct error *err, const char *program)
{
	g_autofree char *message = text_printable(err->message);

	fprintf(stderr, "%s: %s\n", program, message);
	if (err->remedy) {
		g_autofree char *remedy = text_printable(err->remedy);

		fprintf(stderr, "  %s\n", remedy);
	}
	error_free(err);
}
