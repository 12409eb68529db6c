#include "bundle/text.h"

#include <glib.h>

char *text_printable(const char *name)
{
	GString *text = g_string_new(NULL);

	while (*name) {
		gunichar c = g_utf8_get_char_validated(name, -1);

		if (g_unichar_validate(c) && g_unichar_isprint(c)) {
			g_string_append_unichar(text, c);
			name = g_utf8_next_char(name);
		} else {
			g_string_append_printf(text, "\\x%02x", (unsigned char)*name++);
		}
	}
	return g_string_free(text, FALSE);
}
