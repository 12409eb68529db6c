#include "recorder/elf_file.h"

#include <gelf.h>

#define NOTES_MAX_BYTES (1U << 20)
#define BUILD_ID_MAX_BYTES 64
#define MAX_DEBUG_SECTIONS 64
/* In a symbol's version: programs linked today do not get this one. */
#define VERSION_HIDDEN 0x8000

Elf *elf_file_open(int fd)
{
	elf_version(EV_CURRENT);

	g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);

	return elf_kind(elf) == ELF_K_ELF ? g_steal_pointer(&elf) : NULL;
}

static struct bytes notes_build_id(Elf_Data *notes)
{
	size_t name, description;
	GElf_Nhdr note;

	for (size_t next = 0; notes && (next = gelf_getnote(notes, next, &note, &name, &description));)
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    note.n_descsz <= BUILD_ID_MAX_BYTES &&
		    memcmp((const char *)notes->d_buf + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
			return (struct bytes){ (const uint8_t *)notes->d_buf + description, note.n_descsz };
	return (struct bytes){};
}

struct bytes elf_build_id(Elf *elf)
{
	struct bytes id = {};
	uint64_t left_bytes = NOTES_MAX_BYTES;
	GElf_Phdr segment;

	for (int i = 0; !id.size && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_NOTE || segment.p_filesz > left_bytes)
			continue;
		left_bytes -= segment.p_filesz;
		id = notes_build_id(elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
							 segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
	}
	return id;
}

/* A section header can claim any bytes; those that are loaded are code or data whatever it says. */
static uint64_t loaded_end(Elf *elf)
{
	uint64_t end = 0;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			end = MAX(end, segment.p_offset + segment.p_filesz);
	return end;
}

GArray *elf_debug_ranges(Elf *elf)
{
	GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct file_range));
	uint64_t loaded_bytes = loaded_end(elf);
	GElf_Ehdr file;
	GElf_Shdr header;
	size_t names;

	if (!gelf_getehdr(elf, &file) || elf_getshdrstrndx(elf, &names) < 0 || file.e_shoff < loaded_bytes)
		return ranges;
	for (Elf_Scn *section = NULL;
	     ranges->len < 2 * MAX_DEBUG_SECTIONS && (section = elf_nextscn(elf, section));) {
		const char *name =
			gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

		if (!name || header.sh_type != SHT_PROGBITS || header.sh_offset < loaded_bytes ||
		    !(g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_")))
			continue;

		struct file_range found[] = { { header.sh_offset, header.sh_size },
					      { file.e_shoff + elf_ndxscn(section) * file.e_shentsize,
						file.e_shentsize } };

		g_array_append_vals(ranges, found, G_N_ELEMENTS(found));
	}
	return ranges;
}

static Elf_Data *section_of_type(Elf *elf, uint32_t type, GElf_Shdr *out)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, out) && out->sh_type == type)
			return elf_getdata(section, NULL);
	return NULL;
}

static bool function_find(Elf *elf, uint32_t table_type, const char *name, GElf_Sym *out)
{
	GElf_Shdr header;
	Elf_Data *versions = table_type == SHT_DYNSYM ? section_of_type(elf, SHT_GNU_versym, &header) : NULL;
	Elf_Data *symbols = section_of_type(elf, table_type, &header);
	GElf_Versym version;

	for (int i = 0; gelf_getsym(symbols, i, out); i++) {
		int type = GELF_ST_TYPE(out->st_info);

		if ((type == STT_FUNC || type == STT_GNU_IFUNC) && out->st_shndx != SHN_UNDEF &&
		    !(gelf_getversym(versions, i, &version) && (version & VERSION_HIDDEN)) &&
		    g_strcmp0(elf_strptr(elf, header.sh_link, out->st_name), name) == 0)
			return true;
	}
	return false;
}

struct error *elf_function_offset(Elf *elf, const char *name, uint64_t *out)
{
	GElf_Sym symbol;
	GElf_Phdr segment;

	if (!function_find(elf, SHT_DYNSYM, name, &symbol) && !function_find(elf, SHT_SYMTAB, name, &symbol))
		return error_new(
			"it has no function \"%s\" (write the name as nm prints it, without demangling)",
			name);
	if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
		return error_new("%s only picks an implementation when the program starts; name that one",
				 name);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    symbol.st_value - segment.p_vaddr < segment.p_filesz) {
			*out = symbol.st_value - segment.p_vaddr + segment.p_offset;
			return NULL;
		}
	}
	return error_new("%s does not lie in its code", name);
}
