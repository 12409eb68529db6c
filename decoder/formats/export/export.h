/* A trace written for another tool. */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/formats/output.h"
#include "decoder/threads/merge.h"

/* About what Perfetto's UI, and a flame graph viewer, still handle with ease. */
#define EXPORT_DEFAULT_SLICES 1000000
#define EXPORT_MIN_SLICES 16
#define EXPORT_MAX_SLICES 1000000000

struct export_job {
	Workers *workers; /* with the stack pass's digester for a format that shows calls */
	Symbols *symbols;
	const struct selection *selection;
	Output *out; /* for a format that is one stream; otherwise NULL */
	const char *path; /* for a format that creates its own files */
	GPtrArray *notes; /* receives sentences on what was left out; they need not be printable */

	/* For the formats that show calls. */
	uint64_t look_back;
	uint64_t max_slices;
	uint64_t min_duration_ns;
	bool weigh_insns;
};

#define export_note(job, ...) g_ptr_array_add((job)->notes, g_strdup_printf(__VA_ARGS__))

/* A failure to write stays in job->out. */
[[nodiscard]] struct error *export_perfetto(const struct export_job *job);
[[nodiscard]] struct error *export_chrome(const struct export_job *job);
[[nodiscard]] struct error *export_folded(const struct export_job *job);
[[nodiscard]] struct error *export_htr(const struct export_job *job);

/* Folders, which must be new or empty: for LLDB's `trace load PATH/trace.json`, and `perf script -i PATH`. */
[[nodiscard]] struct error *export_lldb(const struct export_job *job);
[[nodiscard]] struct error *export_perf(const struct export_job *job);
