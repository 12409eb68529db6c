/* Where trace bytes go: a table of physical addresses (ToPA), or one wrapping range. */
#pragma once

#include <stdint.h>

struct output {
	/* The registers. Between output_start() and output_stop() `mask_pointers` is stale. */
	uint64_t base;
	uint64_t mask_pointers;
	uint64_t bytes_since_psb;
	bool stopped;

	/* Set when a region marked INT fills up; whoever delivers the interrupt clears it. */
	bool interrupt_due;

	bool uses_table;
	uint64_t entry_index;
	uint64_t entry;
	uint8_t *region;
	uint64_t region_size;
	uint64_t offset;
};

void output_start(struct output *output, bool uses_table);
void output_stop(struct output *output);

/* Writes the low `size` bytes of `value`, least significant first. */
void output_write(struct output *output, uint64_t value, unsigned int size);
