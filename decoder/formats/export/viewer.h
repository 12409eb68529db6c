/* What a timeline viewer shows, whatever its file format: slices on tracks. */
#pragma once

#include "decoder/formats/export/captions.h"
#include "decoder/formats/export/export.h"
#include "decoder/formats/export/shortlist.h"

/* No process or thread of Linux has an id this high, so ours are counted from here. */
#define FIRST_SPARE_ID (1 << 22)

enum row_kind {
	ROW_PROCESS,
	ROW_THREAD,
	ROW_GROUP, /* like a process, for the rows that belong to none */
	ROW_EXTRA, /* of a thread or of the group */
};

/* A track. Only threads and extras hold slices. */
struct row {
	enum row_kind kind;
	uint32_t number; /* from 1 */
	const struct row *parent;
	const struct caption *name;
	int32_t pid, tid;
	bool reuses_id; /* an earlier row of its kind had the same */
};

enum category {
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_SCHEDULE,
	CATEGORY_WAKE,
	CATEGORY_GAP,
	CATEGORY_TRIGGER,
	CATEGORY_NOTE,
	CATEGORIES
};
extern const char *const category_names[CATEGORIES];

enum detail_key {
	DETAIL_ID,
	DETAIL_INSTRUCTIONS,
	DETAIL_END,
	DETAIL_INFERRED,
	DETAIL_CONTINUED,
	DETAIL_FOLDED_CALLS,
	DETAIL_PID,
	DETAIL_TID,
	DETAIL_CPU,
	DETAIL_ADDRESS,
	DETAIL_FILE,
	DETAIL_KEYS
};
extern const char *const detail_names[DETAIL_KEYS];

struct detail {
	enum detail_key key;
	const char *text; /* NULL for a number. A slice's texts hold at most 2 * CAPTION_MAX_BYTES in all */
	uint64_t number;
};

struct bar {
	const struct row *row;
	struct interval time;
	const struct caption *name;
	enum category category;
	bool is_moment;
	uint64_t arrow_out, arrow_in; /* the same number at both ends of an arrow; otherwise 0 */
	size_t detail_count;
	struct detail *details;
};

/* A row is declared after its parent and before its first bar. */
struct viewer {
	void (*declare)(struct viewer *viewer, const struct row *row);
	/* Calls, which nest. Those of a row come in time order. */
	void (*begin)(struct viewer *viewer, const struct bar *bar);
	void (*end)(struct viewer *viewer, const struct row *row, int64_t ns);
	/* All other bars. Moments come in any order. */
	void (*whole)(struct viewer *viewer, const struct bar *bar);
};

/* Reads the selection, folds it to job->max_slices, and shows it to the viewer. */
void timeline_show(const struct export_job *job, struct viewer *viewer);
