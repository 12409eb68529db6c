#include "decoder/code/names/elf_file.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

/* Real files have about a dozen. */
#define MAX_SEGMENTS 256

static ElfFile *wrap(ElfFile opened)
{
	ElfFile *file = g_memdup2(&opened, sizeof(opened));

	if (elf_kind(file->elf) != ELF_K_ELF)
		g_clear_pointer(&file, elf_file_free);
	return file;
}

/* libelf reads both tables of headers in place, some of it as it opens the file. */
static void fetch_headers(Content *content, struct bytes start)
{
	struct reader r = reader_over(start, "ELF header");
	bool wide = reader_bytes(&r, EI_NIDENT).size && start.data[EI_CLASS] == ELFCLASS64;

	reader_bytes(&r, (wide ? offsetof(Elf64_Ehdr, e_phoff) : offsetof(Elf32_Ehdr, e_phoff)) - EI_NIDENT);

	uint64_t segments = wide ? reader_le64(&r) : reader_le32(&r);
	uint64_t sections = wide ? reader_le64(&r) : reader_le32(&r);

	reader_bytes(&r, offsetof(Elf64_Ehdr, e_shnum) - offsetof(Elf64_Ehdr, e_flags));

	uint64_t count = reader_le16(&r);

	content_read(content, segments, MAX_SEGMENTS * sizeof(Elf64_Phdr));
	if (sections)
		content_read(content, sections, count ? count * sizeof(Elf64_Shdr) : UINT64_MAX);
}

ElfFile *elf_file_over(Content *content)
{
	struct bytes start = content_read(content, 0, sizeof(Elf64_Ehdr));

	if (start.size < sizeof(Elf64_Ehdr) || start.data[EI_DATA] != ELFDATA2LSB)
		return NULL;
	fetch_headers(content, start);
	elf_version(EV_CURRENT);
	return wrap((ElfFile){ .elf = elf_memory((char *)start.data, content_size(content)),
			       .content = content });
}

ElfFile *elf_file_copy(Content *content)
{
	struct bytes all = content_read(content, 0, UINT64_MAX);
	void *copy = g_memdup2(all.data, all.size);

	elf_version(EV_CURRENT);
	return wrap((ElfFile){ .elf = elf_memory(copy, all.size), .copy = copy });
}

ElfFile *elf_file_take(int fd)
{
	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	elf_cntl(elf, ELF_C_FDDONE);
	close(fd);
	return wrap((ElfFile){ .elf = elf });
}

void elf_file_free(ElfFile *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	g_free(file->copy);
	g_free(file);
}

static bool fetch(ElfFile *file, const GElf_Shdr *header)
{
	if (header->sh_type == SHT_NOBITS)
		return false;
	return !file->content ||
	       content_read(file->content, header->sh_offset, header->sh_size).size == header->sh_size;
}

Elf_Data *elf_file_data(ElfFile *file, const struct section *section)
{
	Elf_Data *data = fetch(file, &section->header) ? elf_getdata(section->handle, NULL) : NULL;

	return data && data->d_buf ? data : NULL;
}

struct bytes elf_file_bytes(ElfFile *file, const struct section *section)
{
	Elf_Data *data = elf_file_data(file, section);

	return data ? (struct bytes){ data->d_buf, data->d_size } : (struct bytes){};
}

static const char *section_name(ElfFile *file, const GElf_Shdr *header)
{
	size_t index;
	GElf_Shdr names;

	if (elf_getshdrstrndx(file->elf, &index) != 0 ||
	    !gelf_getshdr(elf_getscn(file->elf, index), &names) || names.sh_flags & SHF_COMPRESSED ||
	    !fetch(file, &names))
		return "";
	return elf_strptr(file->elf, index, header->sh_name) ?: "";
}

static bool describe(ElfFile *file, Elf_Scn *handle, struct section *out)
{
	if (!gelf_getshdr(handle, &out->header))
		return false;
	out->handle = handle;
	out->name = section_name(file, &out->header);
	return true;
}

bool elf_file_next(ElfFile *file, struct section *section)
{
	return describe(file, elf_nextscn(file->elf, section->handle), section);
}

bool elf_file_at(ElfFile *file, size_t index, struct section *out)
{
	return describe(file, elf_getscn(file->elf, index), out);
}

bool elf_file_find(ElfFile *file, const char *name, struct section *out)
{
	for (*out = (struct section){}; elf_file_next(file, out);)
		if (out->header.sh_type != SHT_NOBITS && strcmp(out->name, name) == 0)
			return true;
	return false;
}

struct bytes elf_file_build_id(ElfFile *file)
{
	const void *id;

	for (struct section section = {}; elf_file_next(file, &section);)
		if (section.header.sh_type == SHT_NOTE)
			fetch(file, &section.header);

	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	return size > 0 ? (struct bytes){ id, size } : (struct bytes){};
}

static bool translate(ElfFile *file, uint64_t value, bool to_address, uint64_t *out)
{
	GElf_Phdr segment;

	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t into = value - (to_address ? segment.p_offset : segment.p_vaddr);

		if (segment.p_type == PT_LOAD && into < segment.p_filesz) {
			*out = into + (to_address ? segment.p_vaddr : segment.p_offset);
			return true;
		}
	}
	return false;
}

bool elf_file_address(ElfFile *file, uint64_t offset, uint64_t *out_address)
{
	return translate(file, offset, true, out_address);
}

bool elf_file_offset(ElfFile *file, uint64_t address, uint64_t *out_offset)
{
	return translate(file, address, false, out_offset);
}
