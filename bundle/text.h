/* Names come from other people's processes and files, and must stay text wherever they go. */
#pragma once

#include "bundle/reader.h"

/* A copy that is valid UTF-8 and cannot steer a terminal: other bytes become \xNN. Free it with g_free(). */
char *text_printable(const char *name);

/* Two digits a byte. Free it with g_free(). */
char *text_hex(struct bytes bytes);
