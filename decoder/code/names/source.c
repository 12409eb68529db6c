#include "decoder/code/names/source.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "bundle/search.h"
#include "decoder/code/names/demangle.h"
#include "decoder/code/names/file_line.h"

/* Scopes that are nested deeper than this are not looked into. */
#define MAX_NESTING 256

/* A range of the addresses of a compilation unit or a function. */
struct range {
	uint64_t start, end;
	Dwarf_Die die;
};

struct Source {
	Dwarf *dwarf;
	/* The file that dwz moved common parts to. */
	ElfFile *shared_file;
	Dwarf *shared;
	GArray *units; /* struct range, by start. Not every compiler writes .debug_aranges */
	GHashTable *functions; /* for each unit that was asked about, the same */
	GStringChunk *strings;
};

/*
 * libdw would open whatever path the link to a shared file names, so the link is hidden from it. Split
 * DWARF names files too, but libdw opens those only when asked for a unit's "subdie", which is never done.
 */
static ElfFile *unlink_shared_file(ElfFile *file, DebugFiles *debug_files)
{
	ElfFile *shared = NULL;

	for (struct section section = {}; elf_file_next(file, &section);) {
		if (!strstr(section.name, "debugaltlink") && !strstr(section.name, "debug_sup"))
			continue;

		struct reader r = reader_over(elf_file_bytes(file, &section), section.name);

		reader_string(&r);
		if (debug_files && !shared)
			shared = debug_files_open(debug_files, reader_bytes(&r, reader_left(&r)));
		section.header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section.handle, &section.header);
	}
	return shared;
}

/* Code that the linker threw away is left at address 0. */
static void add_ranges(GArray *ranges, Dwarf_Die *die)
{
	struct range range = { .die = *die };
	Dwarf_Addr base;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
		if (range.start && range.end > range.start)
			g_array_append_val(ranges, range);
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static struct range *find_range(const GArray *ranges, uint64_t address)
{
	struct range *all = (struct range *)ranges->data;
	size_t after = FIRST_WHERE(i, ranges->len, all[i].start > address);

	return after && address < all[after - 1].end ? &all[after - 1] : NULL;
}

static bool next_unit(Source *source, Dwarf_CU **unit, Dwarf_Die *out)
{
	return dwarf_get_units(source->dwarf, *unit, unit, NULL, NULL, out, NULL) == 0;
}

Source *source_open(ElfFile *file, DebugFiles *debug_files)
{
	Source *source = g_new0(Source, 1);
	Dwarf_Die die;

	source->units = g_array_new(FALSE, FALSE, sizeof(struct range));
	source->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	source->strings = g_string_chunk_new(4096);
	source->shared_file = unlink_shared_file(file, debug_files);
	source->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (!source->dwarf) {
		source_free(source);
		return NULL;
	}
	if (source->shared_file) {
		unlink_shared_file(source->shared_file, NULL);
		source->shared = dwarf_begin_elf(source->shared_file->elf, DWARF_C_READ, NULL);
		dwarf_setalt(source->dwarf, source->shared);
	}
	for (Dwarf_CU *unit = NULL; next_unit(source, &unit, &die);)
		if (die.addr)
			add_ranges(source->units, &die);
	g_array_sort(source->units, compare_ranges);
	return source;
}

void source_free(Source *source)
{
	if (!source)
		return;
	dwarf_end(source->dwarf);
	dwarf_end(source->shared);
	elf_file_free(source->shared_file);
	g_array_unref(source->units);
	g_hash_table_unref(source->functions);
	g_string_chunk_free(source->strings);
	g_free(source);
}

/* Functions lie in namespaces, types and other functions. `*seen` keeps bad links from going over old ground.
 */
static void add_functions(GArray *ranges, Dwarf_Die *parent, unsigned int depth, const void **seen)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		if (die.addr <= *seen)
			return;
		*seen = die.addr;
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_ranges(ranges, &die);
		add_functions(ranges, &die, depth + 1, seen);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static const GArray *unit_functions(Source *source, Dwarf_Die *unit)
{
	GArray *ranges = g_hash_table_lookup(source->functions, unit->addr);
	const void *seen = unit->addr;

	if (!ranges) {
		ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
		add_functions(ranges, unit, 0, &seen);
		g_array_sort(ranges, compare_ranges);
		g_hash_table_insert(source->functions, unit->addr, ranges);
	}
	return ranges;
}

/* Moves to the block or inlined call in `scope` that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
	for (int status = dwarf_child(scope, scope); status == 0; status = dwarf_siblingof(scope, scope)) {
		int tag = dwarf_tag(scope);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(scope, address) > 0)
			return true;
	}
	return false;
}

static const char *keep(Source *source, char *text)
{
	const char *kept = g_string_chunk_insert_const(source->strings, text);

	g_free(text);
	return kept;
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned int name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : otherwise;
}

/* A C function's linkage name, where it has one, is an internal alias such as __GI_write. */
static const char *name_of(Source *source, Dwarf_Die *die)
{
	const char *symbol = text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_MIPS_linkage_name);
	g_autofree char *name = symbol ? demangle(symbol, DEMANGLE_FULL) : NULL;

	if (g_strcmp0(name, symbol) == 0)
		return text_of(die, DW_AT_name) ?: symbol;
	return keep(source, g_steal_pointer(&name));
}

static const char *full_path(Source *source, Dwarf_Die *unit, const char *path)
{
	const char *folder = text_of(unit, DW_AT_comp_dir);

	if (!path || !folder || g_path_is_absolute(path) || g_str_has_prefix(path, folder))
		return path;
	return keep(source, g_build_filename(folder, path, NULL));
}

static void place_at_call(Source *source, Dwarf_Die *unit, Dwarf_Die *call, struct source_frame *frame)
{
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
		frame->file = full_path(
			source, unit, dwarf_filesrc(files, number_of(call, DW_AT_call_file, -1), NULL, NULL));
	frame->line = number_of(call, DW_AT_call_line, 0);
	frame->column = number_of(call, DW_AT_call_column, 0);
}

static void place_at_line(Source *source, Dwarf_Die *unit, Dwarf_Line *row, struct source_frame *frame)
{
	int line = 0, column = 0;

	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	frame->file = full_path(source, unit, dwarf_linesrc(row, NULL, NULL));
	frame->line = line;
	frame->column = column;
}

void source_frames(Source *source, uint64_t address, GArray *out)
{
	struct range *unit = find_range(source->units, address);

	if (!unit)
		return;

	struct range *function = find_range(unit_functions(source, &unit->die), address);
	Dwarf_Die scope = function ? function->die : unit->die;
	struct source_frame frame = { .function = function ? name_of(source, &scope) : NULL };
	size_t first = out->len;

	for (int depth = 0; function && depth < MAX_NESTING && descend(&scope, address); depth++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		place_at_call(source, &unit->die, &scope, &frame);
		g_array_insert_val(out, first, frame);
		frame = (struct source_frame){ .function = name_of(source, &scope) };
	}
	place_at_line(source, &unit->die, dwarf_getsrc_die(&unit->die, address), &frame);
	if (function || frame.file)
		g_array_insert_val(out, first, frame);
}

uint32_t source_addresses(Source *source, const char *file, uint32_t line, GArray *out)
{
	const char *base = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
	size_t first = out->len;
	uint32_t best = UINT32_MAX;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; next_unit(source, &unit, &die);) {
		Dwarf_Lines *rows;
		size_t count;

		if (!die.addr || dwarf_getsrclines(&die, &rows, &count) != 0)
			continue;
		for (size_t i = 0; i < count; i++) {
			Dwarf_Line *row = dwarf_onesrcline(rows, i);
			struct source_frame place;
			Dwarf_Addr address;
			bool is_end;

			if (!path_ends_with(dwarf_linesrc(row, NULL, NULL), base))
				continue;
			place_at_line(source, &die, row, &place);
			if (place.line < line || place.line > best || !path_ends_with(place.file, file) ||
			    dwarf_lineendsequence(row, &is_end) != 0 || is_end ||
			    dwarf_lineaddr(row, &address) != 0)
				continue;
			if (place.line < best)
				g_array_set_size(out, first);
			best = place.line;
			g_array_append_val(out, address);
		}
	}
	return best == UINT32_MAX ? 0 : best;
}
