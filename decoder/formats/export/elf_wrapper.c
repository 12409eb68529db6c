#include "decoder/formats/export/elf_wrapper.h"

#include <elf.h>

#include "decoder/formats/append.h"

static void append_elf_header(GByteArray *out, uint16_t type, size_t segment_count)
{
	g_byte_array_append(out,
			    (const uint8_t[EI_NIDENT]){ ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
							ELFDATA2LSB, EV_CURRENT },
			    EI_NIDENT);
	append_le(out, type, 2);
	append_le(out, EM_X86_64, 2);
	append_le(out, EV_CURRENT, 4);
	append_le(out, 0, 8); /* no entry point */
	append_le(out, sizeof(Elf64_Ehdr), 8);
	append_le(out, 0, 8); /* no section headers */
	append_le(out, 0, 4); /* no flags */
	append_le(out, sizeof(Elf64_Ehdr), 2);
	append_le(out, sizeof(Elf64_Phdr), 2);
	append_le(out, segment_count, 2);
	append_padding(out);
}

GByteArray *elf_wrapper_new(uint16_t type, const struct elf_segment *segments, size_t count)
{
	GByteArray *headers = g_byte_array_new();
	uint64_t offset = sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Phdr);

	append_elf_header(headers, type, count);
	for (size_t i = 0; i < count; offset += segments[i++].bytes.size) {
		const uint64_t words[] = { (uint64_t)(PF_R | PF_X) << 32 | PT_LOAD,
					   offset,
					   segments[i].address,
					   0,
					   segments[i].bytes.size,
					   segments[i].bytes.size,
					   1 };

		for (size_t w = 0; w < G_N_ELEMENTS(words); w++)
			append_le(headers, words[w], sizeof(*words));
	}
	return headers;
}
