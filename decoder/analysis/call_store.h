/*
 * A batch of calls, each thread's in the order in which they began. A call is added when it begins and gets
 * its outcome later. It is packed into 40 bytes, since the time to fill and read the store follows its size.
 */
#pragma once

#include "decoder/threads/stack/frame.h"

/* Calls come in batches of at most this many, and within a batch thread by thread. */
#define CALL_BATCH (1U << 21)
#define BLOCK_CALLS 64
#define LOW_BITS 32

/* What is known of a call once it is over. */
struct call_outcome {
	uint64_t ticks, on_cpu_ticks;
	uint64_t insns, self_insns;
	uint8_t end; /* enum frame_end */
	bool inferred;
	bool interpolated; /* the trace gives no time between its start and its end */
};

struct listed_call {
	const struct function *function, *caller; /* NULL for a marker */
	struct id id;
	uint64_t start_tsc;
	struct call_outcome outcome;
	int32_t depth;
	uint8_t kind, caller_kind; /* enum frame_kind. Without a caller: FRAME_FUNCTION, and NULL above */
	bool kernel, tail, continued;
};

/* What many calls have in common: an id and a time, both without their low bits. */
struct call_origin {
	struct id id;
	uint64_t tsc;
	uint32_t number;
};

/* The widths of an outcome's parts. One that does not fit them is kept aside. */
enum {
	OUTCOME_FLAG_BITS = 6,
	OUTCOME_TICK_BITS = 22,
	OUTCOME_INSN_BITS = 20,
	OUTCOME_SELF_BITS = 16,
};

enum outcome_flag {
	OUTCOME_END = 7,
	OUTCOME_INFERRED = 1 << 3,
	OUTCOME_INTERPOLATED = 1 << 4,
	OUTCOME_ASIDE = 1 << 5, /* the rest of the word is its index there */
};

struct stored_call {
	uint64_t outcome;
	uint32_t start_tsc, ordinal; /* the low bits */
	const struct function *function;
	union {
		const struct function *caller;
		uint64_t serial; /* of a ground */
	};
	int32_t depth;
	uint32_t kind : 3, caller_kind : 3;
	uint32_t ground : 1, kernel : 1, tail : 1, continued : 1;
	uint32_t origin : 22;
};

/* One thread's calls. Zeroed, it is empty. */
struct call_pile {
	GPtrArray *blocks;
	struct stored_call *next, *end; /* in the last block */
	struct call_origin origin; /* that was last used */
};

struct call_store {
	struct stored_call *calls;
	size_t used_blocks;
	GPtrArray *spare_blocks;
	GPtrArray *origins; /* struct call_origin, by number */
	GHashTable *known_origins;
	GArray *outcomes; /* struct call_outcome, of those kept aside */
};

void call_store_init(struct call_store *store);
void call_store_destroy(struct call_store *store);
/* Its piles must have been cleared. */
void call_store_empty(struct call_store *store);
void call_pile_clear(struct call_pile *pile);

static inline bool call_origin_fits(const struct call_origin *origin, const struct frame *frame)
{
	return id_same_prefix(&origin->id, &frame->id) &&
	       !(((origin->id.ordinal ^ frame->id.ordinal) | (origin->tsc ^ frame->start_tsc)) >> LOW_BITS);
}

/* Whether the frame can be added without call_store_prepare(). */
static inline bool call_store_is_ready(const struct call_pile *pile, const struct frame *frame)
{
	return pile->next != pile->end && call_origin_fits(&pile->origin, frame);
}

/* Returns false if the store is full. */
bool call_store_prepare(struct call_store *store, struct call_pile *pile, const struct frame *frame);

const struct call_origin *call_store_origin(struct call_store *store, const struct frame *frame);

/* All but the outcome. */
static inline void stored_call_begin(struct stored_call *call, const struct call_origin *origin,
				     const struct frame *frame, const struct frame *caller)
{
	call->start_tsc = frame->start_tsc;
	call->ordinal = frame->id.ordinal;
	call->function = frame->function;
	call->caller = caller->function;
	call->depth = frame->depth;
	call->kind = frame->kind;
	call->caller_kind = caller->kind;
	call->ground = false;
	call->kernel = frame->kernel;
	call->tail = frame->tail;
	call->continued = frame->continued;
	call->origin = origin->number;
}

/* Takes back a call, if it is the pile's last. Returns whether it was. */
bool call_store_take_back(struct call_store *store, struct call_pile *pile, struct stored_call *call);

static inline bool call_store_holds(const struct call_store *store, const void *call)
{
	return (uintptr_t)call - (uintptr_t)store->calls < CALL_BATCH * sizeof(*store->calls);
}

uint64_t call_store_put_aside(struct call_store *store, const struct call_outcome *outcome);

static inline void call_store_conclude(struct call_store *store, struct stored_call *call,
				       struct call_outcome outcome)
{
	uint64_t word = outcome.self_insns;

	if (G_UNLIKELY(outcome.ticks >> OUTCOME_TICK_BITS | outcome.insns >> OUTCOME_INSN_BITS |
		       outcome.self_insns >> OUTCOME_SELF_BITS | (outcome.ticks ^ outcome.on_cpu_ticks))) {
		struct call_outcome copy = outcome; /* so that `outcome` can stay in registers */

		call->outcome = call_store_put_aside(store, &copy);
		return;
	}
	word = word << OUTCOME_INSN_BITS | outcome.insns;
	word = word << OUTCOME_TICK_BITS | outcome.ticks;
	call->outcome = word << OUTCOME_FLAG_BITS | outcome.end | outcome.inferred * OUTCOME_INFERRED |
			outcome.interpolated * OUTCOME_INTERPOLATED;
}

/* The calls in one of a pile's blocks. */
static inline size_t call_pile_block(const struct call_pile *pile, size_t index, struct stored_call **out)
{
	*out = pile->blocks->pdata[index];
	return index + 1 < pile->blocks->len ? BLOCK_CALLS : pile->next - *out;
}

static inline uint64_t take_bits(uint64_t *word, unsigned int count)
{
	uint64_t bits = *word & ((1ULL << count) - 1);

	*word >>= count;
	return bits;
}

static inline void call_store_outcome(const struct call_store *store, uint64_t word, struct call_outcome *out)
{
	uint64_t flags = take_bits(&word, OUTCOME_FLAG_BITS);

	if (G_UNLIKELY(flags & OUTCOME_ASIDE)) {
		*out = g_array_index(store->outcomes, struct call_outcome, word);
		return;
	}
	out->ticks = out->on_cpu_ticks = take_bits(&word, OUTCOME_TICK_BITS);
	out->insns = take_bits(&word, OUTCOME_INSN_BITS);
	out->self_insns = word;
	out->end = flags & OUTCOME_END;
	out->inferred = flags & OUTCOME_INFERRED;
	out->interpolated = flags & OUTCOME_INTERPOLATED;
}

/* It is in line so that what the caller does not use costs nothing. */
static inline __attribute__((always_inline)) void
call_store_read(const struct call_store *store, const struct stored_call *call, struct listed_call *out)
{
	const struct call_origin *origin = store->origins->pdata[call->origin];

	out->function = call->function;
	out->caller = call->caller;
	out->kind = call->kind;
	out->caller_kind = call->caller_kind;
	out->id = origin->id;
	out->id.ordinal = origin->id.ordinal | call->ordinal;
	out->start_tsc = origin->tsc | call->start_tsc;
	call_store_outcome(store, call->outcome, &out->outcome);
	out->depth = call->depth;
	out->kernel = call->kernel;
	out->tail = call->tail;
	out->continued = call->continued;
}
