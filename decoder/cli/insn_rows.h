/* The rows of `flightpt insns`, as text or JSON. */
#pragma once

#include "decoder/cli/command.h"
#include "decoder/threads/item.h"

/* What a row tells beyond its id, time, CPU, thread and address. */
struct columns {
	bool bounds, wall;
	bool kind, symbols, disassembly, source;
	enum syntax syntax;
};

/* Writes rows piece by piece. A row is its head, its times, and then an instruction or an event. */
struct row_writer {
	const struct invocation *invocation;
	struct columns columns;
	Output *out;
	/* Where in the buffer the last head's ordinal and nanoseconds end; 0 if it has none. */
	size_t ordinal_end, time_end;
};

void row_write_titles(struct row_writer *writer);
void row_write_head(struct row_writer *writer, const struct item *item);
void row_write_times(struct row_writer *writer, const struct item *item);
/* It depends only on the item's position, address and index in its node. */
void row_write_insn(struct row_writer *writer, const struct item *item);
void row_write_event(struct row_writer *writer, const struct item *item);
