/* The layout of .eh_frame is in the Linux Standard Base, under "Exception Frames". */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "decoder/code/names/elf_symbols.h"

struct frames {
	const unsigned char *identity;
	Elf_Data *data;
	uint64_t address;
	/* From the common entry that was last used. */
	Dwarf_Off common_offset;
	uint8_t encoding;
	bool augmented;
};

static struct reader reader_between(const uint8_t *start, const uint8_t *end)
{
	return reader_over((struct bytes){ start, end > start ? end - start : 0 }, "frame entry");
}

static uint64_t read_uleb(struct reader *r)
{
	uint64_t value = 0;

	for (unsigned int shift = 0, byte = 0x80; byte & 0x80 && shift < 64; shift += 7) {
		byte = reader_u8(r);
		value |= (uint64_t)(byte & 0x7f) << shift;
	}
	return value;
}

/* 0 for the forms that no x86 linker writes. */
static uint64_t read_encoded(const struct frames *frames, struct reader *r, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return frames->identity[EI_CLASS] == ELFCLASS64 ? reader_le64(r) : reader_le32(r);
	case DW_EH_PE_udata4:
		return reader_le32(r);
	case DW_EH_PE_sdata4:
		return (int32_t)reader_le32(r);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return reader_le64(r);
	default:
		return 0;
	}
}

static bool use_common_entry(struct frames *frames, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (offset == frames->common_offset)
		return true;
	if (dwarf_next_cfi(frames->identity, frames->data, true, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry))
		return false;

	const char *letters = entry.cie.augmentation;
	struct reader r = reader_between(entry.cie.augmentation_data, entry.cie.initial_instructions);

	frames->common_offset = offset;
	frames->encoding = DW_EH_PE_absptr;
	frames->augmented = *letters == 'z';
	for (; frames->augmented && *letters; letters++) {
		if (*letters == 'R')
			frames->encoding = reader_u8(&r);
		else if (*letters == 'P')
			read_encoded(frames, &r, reader_u8(&r));
		else if (*letters == 'L')
			reader_u8(&r);
	}
	return true;
}

/* A function starts with only its return address on the stack. A cold part starts in its parent's frame. */
static bool starts_in_a_frame(struct reader *instructions)
{
	enum {
		STACK_ALIGNMENT = 16,
		REGISTER_RBP = 6
	};
	uint8_t operation = reader_u8(instructions);
	uint64_t operand = read_uleb(instructions);

	return (operation == DW_CFA_def_cfa_offset && operand % STACK_ALIGNMENT == 0) ||
	       (operation == DW_CFA_def_cfa && operand == REGISTER_RBP);
}

static void add_entry(GArray *table, const struct frames *frames, const Dwarf_FDE *entry)
{
	struct reader r = reader_between(entry->start, entry->end);
	struct symbol symbol = { .address = read_encoded(frames, &r, frames->encoding) };

	if ((frames->encoding & 0x70) == DW_EH_PE_pcrel)
		symbol.address += frames->address + (entry->start - (const uint8_t *)frames->data->d_buf);
	symbol.end = symbol.address + read_encoded(frames, &r, frames->encoding);
	if (frames->augmented)
		reader_bytes(&r, read_uleb(&r));
	symbol.flags = starts_in_a_frame(&r) ? FUNCTION_COLD : 0;
	if (symbol.end > symbol.address)
		g_array_append_val(table, symbol);
}

void table_add_frames(GArray *table, ElfFile *file)
{
	struct frames frames = { .identity = (unsigned char *)elf_getident(file->elf, NULL),
				 .common_offset = -1 };
	struct section section;
	Dwarf_CFI_Entry entry;

	if (!elf_file_find(file, ".eh_frame", &section))
		return;
	frames.data = elf_file_data(file, &section);
	frames.address = section.header.sh_addr;
	for (Dwarf_Off at = 0, next; frames.data; at = next) {
		if (dwarf_next_cfi(frames.identity, frames.data, true, at, &next, &entry) != 0 || next <= at)
			break;
		if (!dwarf_cfi_cie_p(&entry) && use_common_entry(&frames, entry.fde.CIE_pointer))
			add_entry(table, &frames, &entry.fde);
	}
}
