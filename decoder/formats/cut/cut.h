/* Smaller bundles that decode to the same result for what they keep. */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/formats/draft.h"
#include "decoder/formats/usage.h"
#include "decoder/threads/merge.h"

/* Writes the selected time and lanes; with a choice of threads, nothing of any other thread. */
[[nodiscard]] struct error *cut_save(Workers *workers, Symbols *symbols, const struct selection *selection,
				     const char *path);

/* What follows is shared by the files of this folder. */
struct cut {
	const Trace *trace;
	Workers *workers;
	const struct selection *selection;
	Draft *draft;
	Usage *usage;
};

/* Copies whole chunks, so ids stay the same. Returns the time up to which they need the state. */
uint64_t cut_copy_window(const struct cut *cut);

/* Writes the selected threads' trace anew. Returns false if none of them ran. */
bool cut_encode_threads(const struct cut *cut, Symbols *symbols);
/* Writes the schedule with every other thread as unknown. */
void cut_mask_schedule(const struct cut *cut);

/* The state up to `end_tsc`, with the code that the trace was found to need. */
void cut_copy_state(const struct cut *cut, uint64_t end_tsc);

/* The indexes [*first, *end) of the pages of a lane's schedule that tell its owners in this time. */
void cut_schedule_pages(const Trace *trace, uint32_t lane, uint64_t from_tsc, uint64_t to_tsc, size_t *first,
			size_t *end);
