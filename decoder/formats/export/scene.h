/*
 * What a timeline has room for. The trace is read once, and the floor of each list rises as it fills. A call
 * is no longer than its caller, so those that are kept still form a tree.
 */
#pragma once

#include "decoder/formats/export/absences.h"
#include "decoder/formats/export/captions.h"
#include "decoder/formats/export/export.h"
#include "decoder/formats/export/stretches.h"

/* Calls are listed as they end, so each comes after its callees. */
struct kept_call {
	struct interval time;
	const struct thread *thread;
	const struct caption *name;
	struct id id;
	uint64_t insns;
	/* Its thread's calls are numbered as they end, folded ones too. It holds those from `first` to before
	 * its own. */
	uint64_t first, ordinal;
	enum frame_end end : 8;
	bool kernel : 1, inferred : 1, continued : 1;
};

struct scene {
	struct shortlist calls; /* struct kept_call */
	struct shortlist turns, gaps; /* struct stretch; idle turns are left out */
	struct shortlist absences; /* struct absence */
};

/* In a trace without time, each of a thread's instructions counts as a nanosecond, and there are no turns. */
struct scene scene_read(const struct export_job *job, Captions *captions);
void scene_clear(struct scene *scene);
