/* Errors are values: NULL is success, anything else is owned by whoever received it. */
#pragma once

#include <glib.h>

struct error {
	char *message; /* what was tried, on what, and why it failed */
	char *remedy; /* what to do about it, or NULL */
	int code; /* the errno behind it, or 0 */
};

[[nodiscard]] struct error *error_new(const char *format, ...) G_GNUC_PRINTF(1, 2)
	__attribute__((returns_nonnull));

/* Appends the system's words for `code` to the message. */
[[nodiscard]] struct error *error_errno(int code, const char *format, ...) G_GNUC_PRINTF(2, 3)
	__attribute__((returns_nonnull));

/* Puts the caller's words before the message and returns `err`. NULL stays NULL. */
[[nodiscard]] struct error *error_context(struct error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sets the remedy and returns `err`. NULL stays NULL. */
[[nodiscard]] struct error *error_remedy(struct error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);

void error_free(struct error *err);

/* For a command's entry point: prints "program: message" and the remedy as plain text, and frees `err`. */
void error_report(struct error *err, const char *program);
