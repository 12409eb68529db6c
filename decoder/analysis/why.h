/* One call against the typical call of its function. */
#pragma once

#include "decoder/analysis/blame.h"
#include "decoder/analysis/study.h"

#define MAX_SUSPECT_DEPTH 64

/* A callee that took a good share of the extra time. */
struct suspect {
	const struct callee *callee;
	unsigned int depth; /* 0 is the call itself, whose callee has no name */
	uint64_t ns, typical_ns;
	uint64_t calls;
	double typical_calls;
	bool passes_on; /* nearly all its extra time went to the next one */
};

struct why {
	struct timed_call call;
	const char *name;
	uint64_t insns;
	enum frame_end end; /* past END_UNWIND, the duration is only what was seen */

	/* Typical is the mean of a sample of the middle half, by duration, of the function's other calls. */
	uint64_t other_calls;
	bool same_process; /* only those of the call's own process were taken */
	uint64_t usual_calls; /* how many the usual path is known from; if 0, nothing is typical */
	struct time_parts typical;
	uint64_t typical_insns;

	enum time_part cause; /* the part with the most extra time */
	uint64_t least_ns; /* what took less has no good share of the extra time */
	GArray *suspects; /* struct suspect: a tree in pre-order, the worst branch first */
	GArray *blames; /* struct blame */
	struct study study; /* has the detours */
};
typedef struct why Why;

/* `selection` picks the calls to compare with. Fails if no call has the id. */
[[nodiscard]] struct error *why_explain(Workers *workers, const struct selection *selection,
					const struct id *id, uint64_t look_back, Why **out);
void why_free(Why *why);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Why, why_free)
