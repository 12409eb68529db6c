/* When a place in the code was reached, and which of two moments came first. */
#pragma once

#include "decoder/code/names/symbols.h"
#include "decoder/flow/id.h"
#include "decoder/threads/merge.h"

/* The entry of any of the functions; or, with a file, any of their instructions that come from that line. */
struct landmark {
	const GPtrArray *functions;
	const char *file; /* the end of its path, or NULL */
	uint32_t line;
};

struct moment {
	struct id id;
	struct id_target at;
};

/*
 * The last time that the selection reaches it; or, going forwards, the first. It reads no further. An
 * instruction that faults was reached, though it never ran.
 */
bool landmark_find(Workers *workers, Symbols *symbols, const struct selection *selection,
		   const struct landmark *landmark, enum direction direction, struct moment *out);

enum order {
	ORDER_BEFORE,
	ORDER_AFTER,
	ORDER_SAME, /* they are one instruction */
	ORDER_UNORDERED,
};

/* One thread's moments, and one lane's, are in order however close they are. Others need their bounds. */
enum order order_of(const struct moment *a, const struct moment *b);
bool order_is_exact(const struct moment *a, const struct moment *b);
