#pragma once

#include <glib.h>

/* Prints sentences on stderr, a line each. They may hold names from a trace. */
void notes_print(const GPtrArray *notes);
