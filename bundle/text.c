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

char *text_hex(struct bytes bytes)
{
	char *text = g_malloc0(2 * bytes.size + 1);

	for (size_t i = 0; i < bytes.size; i++)
		g_snprintf(text + 2 * i, 3, "%02x", bytes.data[i]);
	return text;
}
