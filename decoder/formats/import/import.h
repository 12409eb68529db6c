/* Turns other tools' traces into a draft of a bundle. All that is read is untrusted. */
#pragma once

#include "decoder/formats/draft.h"

struct import {
	Draft *draft;
	const char *sysroot; /* the traced machine's files, or NULL */
	const char *buildid_dir; /* a cache in perf's layout, or NULL */
	GPtrArray *notes; /* receives what the user should know, as sentences to g_free() */
	uint64_t image_count;
};

/* For a trace that does not say how its TSC relates to time: takes the nominal frequency, or else 1 GHz. */
void import_assume_clock(struct import *import);

/* An LLDB description or a perf.data, a folder that holds either, or "-" for standard input. */
[[nodiscard]] struct error *import_trace(struct import *import, const char *path);

/* If `path` is a trace that can be imported, an error that says how; otherwise NULL. */
[[nodiscard]] struct error *import_advise(const char *path);

struct raw_code {
	const char *path;
	bool is_elf;
	bool has_address;
	uint64_t address; /* for an ELF file, of its first segment */
};

/* Bare PT becomes one thread. The caller describes the CPU and its clocks in the draft's manifest. */
[[nodiscard]] struct error *import_raw(struct import *import, const char *path, const struct raw_code *code,
				       size_t code_count);
