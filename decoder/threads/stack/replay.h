/* Takes a thread's stack through one span, in as many stretches as the order of time asks for. */
#pragma once

#include "decoder/threads/stack/digest.h"
#include "decoder/threads/stack/strand.h"

/* What a thread's clocks are ahead of a span's ordinals and of the TSC. */
struct clock_bases {
	uint64_t insns, ticks;
};

struct replay {
	struct digestion digestion; /* done from the start if a worker has made the digest */
	struct digest *block; /* otherwise the moves at hand; from the ledger */
	struct strand *strand;
	struct merged_span merged;
	const struct move *move, *end;
	const struct selection *selection;
	uint64_t edge_tsc; /* when the thread may next enter or leave the selection; above to_tsc if it will
			      not */
	uint64_t to_tsc; /* where the span or the reading ends */
	bool told; /* the consumer has heard of the span, and not yet of its end */
	struct clock_bases bases;
};

/* Follows the span's event. The batch must be held until replay_until() has returned false. */
void replay_begin(struct replay *replay, struct strand *strand, const struct merged_span *merged,
		  const struct selection *selection);

/* When the next thing happens. */
uint64_t replay_next_tsc(const struct replay *replay);

/* Does all that happens up to `tsc`. Returns false once the span, or the selected time, is over. */
bool replay_until(struct replay *replay, uint64_t tsc);
