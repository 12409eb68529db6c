#include "decoder/formats/kallsyms.h"

#define ADDRESS_DIGITS 16

uint64_t kallsyms_address(struct bytes kallsyms, const char *name)
{
	const size_t before = ADDRESS_DIGITS + strlen(" T");
	g_autofree char *ending = g_strdup_printf(" %s\n", name);
	const uint8_t *found = kallsyms.size > before ? memmem(kallsyms.data + before, kallsyms.size - before,
							       ending, strlen(ending))
						      : NULL;

	return found ? g_ascii_strtoull((const char *)found - before, NULL, 16) : 0;
}
