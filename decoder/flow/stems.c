#include "decoder/flow/stems.h"

/* A stem that finds no room is decoded each time. */
#define MAX_BRANCHES 4096
#define ROOT 0

/* An entry is 0 where nothing is known, or the number of the branch for the next byte, or a leaf. */
#define LEAF 0x8000
#define LEAF_KIND_SHIFT 4
#define LEAF_DISPLACEMENT_SHIFT 8
#define LEAF_FIELD_MASK 15

/* A trie. An entry is set once, and says all by itself, so no order among threads is needed. */
struct Stems {
	_Atomic uint32_t branch_count;
	_Atomic uint16_t branches[MAX_BRANCHES][UINT8_MAX + 1];
};

Stems *stems_new(void)
{
	return g_new0(Stems, 1);
}

void stems_free(Stems *stems)
{
	g_free(stems);
}

static uint16_t entry_at(Stems *stems, uint16_t branch, uint8_t byte)
{
	return atomic_load_explicit(&stems->branches[branch][byte], memory_order_relaxed);
}

/* Returns ROOT if there is no room. */
static uint16_t branch_after(Stems *stems, uint16_t branch, uint8_t byte)
{
	uint16_t entry = entry_at(stems, branch, byte);

	if (entry || stems->branch_count >= MAX_BRANCHES)
		return entry & LEAF ? ROOT : entry;

	uint32_t fresh = ++stems->branch_count;

	return fresh < MAX_BRANCHES &&
			       atomic_compare_exchange_strong(&stems->branches[branch][byte], &entry, fresh)
		       ? fresh
		       : ROOT;
}

static void learn(Stems *stems, const uint8_t *bytes, struct instruction insn)
{
	uint16_t branch = ROOT;

	for (size_t i = 0; i + 1 < insn.stem_bytes; i++) {
		branch = branch_after(stems, branch, bytes[i]);
		if (branch == ROOT)
			return;
	}
	atomic_store_explicit(&stems->branches[branch][bytes[insn.stem_bytes - 1]],
			      LEAF | insn.displacement_bytes << LEAF_DISPLACEMENT_SHIFT |
				      insn.kind << LEAF_KIND_SHIFT | insn.length,
			      memory_order_relaxed);
}

struct instruction stems_decode(Stems *stems, struct bytes bytes)
{
	if (bytes.size < INSN_MAX_BYTES)
		return instruction_decode(bytes);

	uint16_t entry = ROOT;
	uint8_t stem_bytes = 0;

	do
		entry = entry_at(stems, entry, bytes.data[stem_bytes++]);
	while (entry && !(entry & LEAF));
	if (entry)
		return (struct instruction){ entry >> LEAF_KIND_SHIFT & LEAF_FIELD_MASK,
					     entry & LEAF_FIELD_MASK, stem_bytes,
					     entry >> LEAF_DISPLACEMENT_SHIFT & LEAF_FIELD_MASK };

	struct instruction insn = instruction_decode(bytes);

	if (insn.kind != NODE_INVALID)
		learn(stems, bytes.data, insn);
	return insn;
}
