/*
 * Finds debug files on this host. The build id is the only key: a path or a link in a bundle is never
 * followed. Any thread may ask.
 */
#pragma once

#include "decoder/code/names/elf_file.h"

typedef struct DebugFiles DebugFiles;

/* Copies `folders`, which may be NULL. */
DebugFiles *debug_files_new(const GPtrArray *folders);
void debug_files_free(DebugFiles *files);

/* Tries the folders, /usr/lib/debug, and debuginfod if DEBUGINFOD_URLS is set. NULL if none has it. */
ElfFile *debug_files_open(DebugFiles *files, struct bytes build_id);
