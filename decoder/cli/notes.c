#include "decoder/cli/notes.h"

#include <stdio.h>

#include "bundle/text.h"

void notes_print(const GPtrArray *notes)
{
	for (size_t i = 0; i < notes->len; i++) {
		g_autofree char *note = text_printable(notes->pdata[i]);

		fprintf(stderr, "flightpt: %s\n", note);
	}
}
