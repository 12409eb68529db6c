/* A cache of the positions that branches have led to. It holds 48-bit addresses only. */
#pragma once

#include "decoder/flow/path.h"

#define TARGET_CACHE_BITS 14

struct target {
	uint64_t ip;
	uint64_t view_tag;
	uint64_t place;
} __attribute__((aligned(32)));

static inline struct target *target_slot(struct target *targets, uint64_t ip)
{
	return &targets[(ip * 0x9e3779b97f4a7c15) >> (64 - TARGET_CACHE_BITS)];
}

/* Where a TIP leads, without sign extension: where that matters, the result is in no target. */
static inline uint64_t target_ip(const uint8_t *tip, uint64_t last_ip)
{
	/* By the top three bits of the opcode. */
	static const uint64_t masks[8] = { 0, 0xffff,	  0xffffffff, 0xffffffffffff, 0xffffffffffff,
					   0, UINT64_MAX, 0 };

	return last_ip ^ ((last_ip ^ load_le64(tip + 1)) & masks[*tip >> 5]);
}

/* For a target that is not in its slot: brings it there from the other half of the cache line, if it is in
 * that. */
const struct target *target_recall(struct target *targets, uint64_t ip, uint64_t view_tag);

/* NULL if it is not cached. */
static inline const struct target *target_find(struct target *targets, uint64_t ip, uint64_t view_tag)
{
	const struct target *target = target_slot(targets, ip);

	return G_LIKELY(target->ip == ip && target->view_tag == view_tag)
		       ? target
		       : target_recall(targets, ip, view_tag);
}

/* The position of `ip` in its mapping, which is NODE_NONE without code. It is kept if the view is settled. */
struct position targets_learn(struct target *targets, Graph *graph, uint64_t view_tag,
			      const struct mapping *mapping, uint64_t ip);
