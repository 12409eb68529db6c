/* Files, lines and inlined functions, from DWARF. Addresses are the linker's. One thread at a time. */
#pragma once

#include "decoder/code/names/debug_files.h"
#include "decoder/code/names/symbols.h"

typedef struct Source Source;

/* NULL if `file`, which must outlive the result and be whole, has no DWARF. */
Source *source_open(ElfFile *file, DebugFiles *debug_files);
void source_free(Source *source);

/* Appends struct source_frame, innermost first. Their strings live as long as `source`. */
void source_frames(Source *source, uint64_t address, GArray *out);

/*
 * Appends, as uint64_t, the addresses of the first line from `line` on that has code, in the files whose
 * path ends with `file`. Returns that line, or 0.
 */
uint32_t source_addresses(Source *source, const char *file, uint32_t line, GArray *out);
