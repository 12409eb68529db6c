#include "decoder/code/names/file_line.h"

#include <glib.h>
#include <string.h>

char *file_line_split(const char *text, uint32_t *out_line)
{
	const char *colon = strrchr(text, ':');
	uint64_t line;

	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 1, INT32_MAX, &line, NULL))
		return NULL;
	*out_line = line;
	text += g_str_has_prefix(text, "./") ? 2 : 0;
	return g_strndup(text, colon - text);
}

bool path_ends_with(const char *path, const char *ending)
{
	if (!path || !g_str_has_suffix(path, ending))
		return false;

	size_t before = strlen(path) - strlen(ending);

	return before == 0 || path[before - 1] == '/';
}
