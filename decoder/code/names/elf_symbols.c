#include "decoder/code/names/elf_symbols.h"

struct symbol_section {
	Elf_Data *symbols;
	struct bytes names;
};

static bool symbol_section_open(ElfFile *file, const struct section *section, struct symbol_section *out)
{
	struct section names;

	if (!elf_file_at(file, section->header.sh_link, &names))
		return false;
	*out = (struct symbol_section){ elf_file_data(file, section), elf_file_bytes(file, &names) };
	return out->symbols;
}

/* Without the version that follows an @. */
static void set_name(struct symbol *symbol, struct bytes names, uint32_t offset)
{
	if (offset >= names.size || names.data[names.size - 1] != '\0')
		return;
	symbol->name = (const char *)names.data + offset;
	symbol->name_bytes = strchrnul(symbol->name, '@') - symbol->name;
}

/* A symbol's section is found by address: tools that remove sections leave the indexes in .dynsym stale. */
static GArray *code_sections(ElfFile *file)
{
	GArray *sections = table_new();

	for (struct section section = {}; elf_file_next(file, &section);) {
		struct symbol bounds = { .address = section.header.sh_addr,
					 .end = section.header.sh_addr + section.header.sh_size };

		if (section.header.sh_flags & SHF_EXECINSTR && bounds.end > bounds.address)
			g_array_append_val(sections, bounds);
	}
	table_finish(sections);
	return sections;
}

/* Functions written in assembly often have no type and no size. */
static bool describe_code(const GArray *sections, const GElf_Sym *entry, struct symbol *out)
{
	int type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
	const struct symbol *home = table_find(sections, entry->st_value);

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
	    entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS || !home)
		return false;
	*out = (struct symbol){
		.address = entry->st_value,
		.end = entry->st_size ? entry->st_value + entry->st_size : home->end,
		.binding = binding == STB_LOCAL	 ? BINDING_LOCAL
			   : binding == STB_WEAK ? BINDING_WEAK
						 : BINDING_GLOBAL,
		.unsized = entry->st_size == 0,
	};
	return out->end > out->address;
}

static void add_section(GArray *table, ElfFile *file, const char *name)
{
	g_autoptr(GArray) sections = code_sections(file);
	struct section section;
	struct symbol_section source;
	uint32_t source_file = 0;
	GElf_Sym entry;

	if (!elf_file_find(file, name, &section) || !symbol_section_open(file, &section, &source))
		return;
	for (int i = 0; gelf_getsym(source.symbols, i, &entry); i++) {
		struct symbol symbol;

		source_file += GELF_ST_TYPE(entry.st_info) == STT_FILE;
		if (!describe_code(sections, &entry, &symbol))
			continue;
		set_name(&symbol, source.names, entry.st_name);
		symbol.source_file = symbol.binding == BINDING_LOCAL ? source_file : 0;
		if (symbol.name_bytes)
			g_array_append_val(table, symbol);
	}
}

void table_add_elf_symbols(GArray *table, ElfFile *file)
{
	add_section(table, file, ".symtab");
	add_section(table, file, ".dynsym");
}

/* A word of the global offset table, and what the loader fills it with. */
struct slot {
	uint64_t address;
	struct symbol target;
};

struct linkage {
	ElfFile *file;
	const GArray *table;
	GArray *resolvers; /* a finished copy of the table, made if a slot is filled by an IFUNC resolver */
	GHashTable *slots; /* struct slot, by address */
	uint64_t table_base; /* what 32-bit position-independent code keeps in ebx */
};

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel bare;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &bare))
		return false;
	*out = (GElf_Rela){ .r_offset = bare.r_offset, .r_info = bare.r_info };
	return true;
}

static struct symbol resolver_at(struct linkage *linkage, uint64_t address)
{
	if (!linkage->resolvers) {
		linkage->resolvers = g_array_copy((GArray *)linkage->table);
		table_finish(linkage->resolvers);
	}

	const struct symbol *symbol = table_find(linkage->resolvers, address);

	return symbol && symbol->address == address ? *symbol : (struct symbol){};
}

static void read_slots(struct linkage *linkage, const char *name)
{
	struct section section, symbols;
	struct symbol_section source = {};
	GElf_Rela relocation;
	Elf_Data *data =
		elf_file_find(linkage->file, name, &section) ? elf_file_data(linkage->file, &section) : NULL;

	if (data && elf_file_at(linkage->file, section.header.sh_link, &symbols))
		symbol_section_open(linkage->file, &symbols, &source);
	for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
		struct slot slot = { .address = relocation.r_offset };
		uint32_t type = GELF_R_TYPE(relocation.r_info);
		GElf_Sym entry;

		/* The first two have the same numbers in 32-bit files. */
		if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
		    gelf_getsym(source.symbols, GELF_R_SYM(relocation.r_info), &entry))
			set_name(&slot.target, source.names, entry.st_name);
		else if (type == R_X86_64_IRELATIVE)
			slot.target = resolver_at(linkage, relocation.r_addend);
		if (slot.target.name_bytes)
			g_hash_table_add(linkage->slots, g_memdup2(&slot, sizeof(slot)));
	}
}

/* Linkers put different things before the jump, so look for one that goes through a known slot. */
static const struct slot *slot_of_entry(const struct linkage *linkage, struct bytes code, uint64_t address)
{
	enum {
		JUMP_BYTES = 6,
		JUMP = 0xff,
		THROUGH_MEMORY = 0x25,
		THROUGH_EBX = 0xa3
	};
	bool relative = gelf_getclass(linkage->file->elf) == ELFCLASS64;

	for (size_t at = 0; at + JUMP_BYTES <= code.size; at++) {
		uint8_t form = code.data[at + 1];
		uint64_t base = form == THROUGH_EBX ? linkage->table_base
				: relative	    ? address + at + JUMP_BYTES
						    : 0;
		uint64_t word = base + (int32_t)load_le32(code.data + at + 2);
		const struct slot *slot = g_hash_table_lookup(linkage->slots, &word);

		if (code.data[at] == JUMP && (form == THROUGH_MEMORY || form == THROUGH_EBX) && slot)
			return slot;
	}
	return NULL;
}

/* The header's entry size is not to be trusted. A short entry is a jump and two bytes of padding. */
static size_t entry_bytes(struct bytes code)
{
	return code.size >= 8 && load_le16(code.data + 6) == 0x9066 && code.data[0] == 0xff ? 8 : 16;
}

static void add_entries(GArray *table, const struct linkage *linkage, const char *name)
{
	struct section section;

	if (!elf_file_find(linkage->file, name, &section))
		return;

	struct reader r = reader_over(elf_file_bytes(linkage->file, &section), name);
	size_t size = entry_bytes(r.bytes);

	for (uint64_t address = section.header.sh_addr; reader_left(&r) >= size; address += size) {
		const struct slot *slot = slot_of_entry(linkage, reader_bytes(&r, size), address);
		struct symbol entry = { .address = address, .end = address + size, .flags = FUNCTION_PLT };

		if (slot) {
			entry.name = slot->target.name;
			entry.name_bytes = slot->target.name_bytes;
		}
		g_array_append_val(table, entry);
	}
}

void table_add_plt(GArray *table, ElfFile *file)
{
	static const char *const relocations[] = { ".rela.plt", ".rela.dyn", ".rel.plt", ".rel.dyn" };
	static const char *const tables[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	g_autoptr(GHashTable) slots = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	struct linkage linkage = { .file = file, .table = table, .slots = slots };
	struct section got;

	if (elf_file_find(file, ".got.plt", &got) || elf_file_find(file, ".got", &got))
		linkage.table_base = got.header.sh_addr;
	for (size_t i = 0; i < G_N_ELEMENTS(relocations); i++)
		read_slots(&linkage, relocations[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		add_entries(table, &linkage, tables[i]);
	g_clear_pointer(&linkage.resolvers, g_array_unref);
}
