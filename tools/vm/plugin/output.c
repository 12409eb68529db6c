#include "tools/vm/plugin/output.h"

#include "tools/vm/plugin/guest.h"

enum {
	ENTRY_END = 1 << 0,
	ENTRY_INTERRUPT = 1 << 2,
	ENTRY_STOP = 1 << 4,
	PAGE_BYTES = 4096,
	LOWER_MASK = 0x7f,
	ENTRY_INDEX_SHIFT = 7,
};

static uint64_t entry_address(uint64_t entry)
{
	return entry & -(uint64_t)PAGE_BYTES;
}

static void enter_table_region(struct output *output)
{
	for (;;) {
		uint64_t address = output->base + output->entry_index * sizeof(uint64_t);

		output->entry = *(uint64_t *)guest_ram(address, sizeof(uint64_t));
		if (!(output->entry & ENTRY_END))
			break;
		output->base = entry_address(output->entry);
		output->entry_index = 0;
	}
	output->region_size = (uint64_t)PAGE_BYTES << (output->entry >> 6 & 0xf);
	output->region = guest_ram(entry_address(output->entry), output->region_size);
}

void output_start(struct output *output, bool uses_table)
{
	uint32_t mask = output->mask_pointers | LOWER_MASK;

	output->uses_table = uses_table;
	output->offset = output->mask_pointers >> 32;
	if (uses_table) {
		output->entry_index = mask >> ENTRY_INDEX_SHIFT;
		enter_table_region(output);
	} else {
		output->entry = 0;
		output->region_size = (uint64_t)mask + 1;
		output->region = guest_ram(output->base, output->region_size);
	}
}

void output_stop(struct output *output)
{
	uint64_t mask =
		output->uses_table ? output->entry_index << ENTRY_INDEX_SHIFT : output->region_size - 1;

	output->mask_pointers = output->offset << 32 | mask | LOWER_MASK;
}

static void leave_full_region(struct output *output)
{
	if (output->entry & ENTRY_INTERRUPT)
		output->interrupt_due = true;
	if (output->entry & ENTRY_STOP) {
		/* The offset stays at the region's end: that is how the driver tells a truncation. */
		output->stopped = true;
		return;
	}
	output->offset = 0;
	if (output->uses_table) {
		output->entry_index++;
		enter_table_region(output);
	}
}

void output_write(struct output *output, uint64_t value, unsigned int size)
{
	for (; size && !output->stopped; size--, value >>= 8) {
		output->region[output->offset++] = value;
		output->bytes_since_psb++;
		if (output->offset >= output->region_size)
			leave_full_region(output);
	}
}
