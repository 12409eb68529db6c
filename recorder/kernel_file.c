#include "recorder/kernel_file.h"

char *kernel_file_text(const char *path_format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, path_format);
	g_autofree char *path = g_strdup_vprintf(path_format, arguments);
	va_end(arguments);

	gsize size;

	if (!g_file_get_contents(path, &text, &size, NULL))
		return NULL;
	if (size && text[size - 1] == '\n')
		text[size - 1] = '\0';
	return text;
}

uint64_t kernel_file_number(const char *folder, const char *name, unsigned base)
{
	g_autofree char *text = kernel_file_text("%s/%s", folder, name);

	return text ? g_ascii_strtoull(text, NULL, base) : 0;
}
