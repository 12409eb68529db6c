#include "decoder/code/names/binary.h"

#include "decoder/code/names/elf_symbols.h"

#define COLD_SUFFIX ".cold"

struct Binary {
	struct shelf *shelf;
	const struct image *image;
	uint64_t bias;
	GMutex lock; /* of all that follows */
	GHashTable *functions; /* by offset */
	GArray *table; /* NULL until it is loaded */
	ElfFile *elf;
	ElfFile *debug_file;
	bool sought_debug_file, sought_source;
	ElfFile *own_debug_file; /* a copy of `elf`, if that has DWARF */
	Source *source;
	uint64_t slide; /* how far the kernel was moved from the addresses in its debug file */
};

static void function_free(void *data)
{
	struct function *function = data;

	g_free((char *)function->symbol);
	g_free(function->name);
	g_free(function);
}

Binary *binary_new(struct shelf *shelf, const struct image *image, uint64_t bias)
{
	Binary *binary = g_new(Binary, 1);

	*binary = (Binary){ .shelf = shelf, .image = image, .bias = image && image->symbols ? bias : 0 };
	binary->functions = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, function_free);
	g_mutex_init(&binary->lock);
	return binary;
}

void binary_free(Binary *binary)
{
	g_hash_table_unref(binary->functions);
	g_clear_pointer(&binary->table, g_array_unref);
	source_free(binary->source);
	elf_file_free(binary->own_debug_file);
	elf_file_free(binary->debug_file);
	elf_file_free(binary->elf);
	g_mutex_clear(&binary->lock);
	g_free(binary);
}

const struct image *binary_image(const Binary *binary)
{
	return binary->image;
}

void binary_add_image(Binary *binary, const struct image *image)
{
	if (strcmp(image->path, binary->image->path) < 0)
		binary->image = image;
}

static ElfFile *debug_file(Binary *binary)
{
	if (!binary->sought_debug_file) {
		struct bytes build_id =
			binary->elf ? elf_file_build_id(binary->elf) : binary->image->record.build_id;

		binary->debug_file = debug_files_open(binary->shelf->debug_files, build_id);
		binary->sought_debug_file = true;
	}
	return binary->debug_file;
}

static GArray *kernel_table(struct shelf *shelf, Content *text)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
	GArray *table = g_hash_table_lookup(shelf->kernel_tables, text);

	if (!table) {
		table = table_new();
		table_add_kallsyms(table, content_read(text, 0, UINT64_MAX));
		table_finish(table);
		g_hash_table_insert(shelf->kernel_tables, text, table);
	}
	return g_array_ref(table);
}

static void add_elf(Binary *binary)
{
	struct section section;

	binary->elf = elf_file_over(binary->image->content);
	if (!binary->elf)
		return;
	if (!elf_file_find(binary->elf, ".symtab", &section) && debug_file(binary))
		table_add_elf_symbols(binary->table, binary->debug_file);
	table_add_elf_symbols(binary->table, binary->elf);
	table_add_plt(binary->table, binary->elf);
	table_add_frames(binary->table, binary->elf);
}

static void add_generated_code(Binary *binary)
{
	const struct image *image = binary->image;
	struct symbol symbol = { .end = content_size(image->content),
				 .name = image->name,
				 .name_bytes = strlen(image->name) };

	g_array_append_val(binary->table, symbol);
}

static void load(Binary *binary)
{
	const struct image *image = binary->image;

	if (image && image->symbols) {
		binary->table = kernel_table(binary->shelf, image->symbols);
		return;
	}
	binary->table = table_new();
	if (image && image->name && *image->name)
		add_generated_code(binary);
	else if (image && image->content && image->kind == IMAGE_ELF)
		add_elf(binary);
	table_finish(binary->table);
}

static GMutexLocker *enter(Binary *binary)
{
	GMutexLocker *locker = g_mutex_locker_new(&binary->lock);

	if (!binary->table)
		load(binary);
	return locker;
}

static bool address_of(Binary *binary, uint64_t offset, uint64_t *out)
{
	*out = offset + binary->bias;
	return !binary->elf || elf_file_address(binary->elf, offset, out);
}

static bool lies_at(Binary *binary, uint64_t offset, uint64_t address)
{
	uint64_t actual;

	return address_of(binary, offset, &actual) && actual == address;
}

static bool offset_of(Binary *binary, uint64_t address, uint64_t *out)
{
	Content *content = binary->image->content;

	*out = address - binary->bias;
	if (binary->elf)
		return elf_file_offset(binary->elf, address, out);
	return *out < (content ? content_size(content) : CONTENT_MAX_BYTES);
}

static uint32_t thunk_flags(const char *symbol)
{
	static const char *const retpolines[] = { "__x86_indirect_", "__llvm_retpoline_",
						  "__llvm_external_retpoline_", "__llvm_lvi_thunk_" };

	for (size_t i = 0; i < G_N_ELEMENTS(retpolines); i++)
		if (g_str_has_prefix(symbol, retpolines[i]))
			return FUNCTION_RETPOLINE;
	if (g_str_has_suffix(symbol, "_return_thunk") || g_str_has_suffix(symbol, "_safe_ret"))
		return FUNCTION_RETURN_THUNK;
	return 0;
}

static struct function *add_function(Binary *binary, uint64_t offset, uint64_t size_bytes, uint32_t flags)
{
	struct function *function = g_new(struct function, 1);

	*function = (struct function){ .index = binary->shelf->function_count++,
				       .flags = flags,
				       .image = binary->image,
				       .offset = offset,
				       .size_bytes = size_bytes };
	g_hash_table_insert(binary->functions, &function->offset, function);
	return function;
}

static const struct function *function_of(Binary *binary, const struct symbol *symbol);

/* GCC calls the part "parse.cold" or "parse.cold.3", and so does Clang. */
static void find_parent(Binary *binary, struct function *function, const struct symbol *symbol)
{
	const char *suffix = strstr(function->symbol, COLD_SUFFIX);

	if (!suffix || suffix[strlen(COLD_SUFFIX) + strspn(suffix + strlen(COLD_SUFFIX), ".0123456789")])
		return;

	struct bytes name = { (const uint8_t *)function->symbol, suffix - function->symbol };
	const struct symbol *parent = table_find_name(binary->table, name, symbol);

	function->flags |= FUNCTION_COLD;
	parent = parent ? table_find(binary->table, parent->address) : NULL;
	/* By way of aliases, cold parts could otherwise be each other's parents. */
	if (parent && !g_strstr_len(parent->name ?: "", parent->name_bytes, COLD_SUFFIX))
		function->parent = function_of(binary, parent);
}

static const struct function *function_of(Binary *binary, const struct symbol *symbol)
{
	uint64_t offset;

	if (!offset_of(binary, symbol->address, &offset))
		return NULL;

	struct function *function = g_hash_table_lookup(binary->functions, &offset);

	if (function)
		return function;
	symbol = table_find(binary->table, symbol->address) ?: symbol;
	function = add_function(binary, offset, MIN(symbol->end - symbol->address, CONTENT_MAX_BYTES),
				symbol->flags);
	if (binary->image->content && offset < content_size(binary->image->content))
		function->size_bytes =
			MIN(function->size_bytes, content_size(binary->image->content) - offset);
	function->solid = table_is_solid(binary->table, symbol) && lies_at(binary, offset, symbol->address) &&
			  lies_at(binary, offset + function->size_bytes - 1,
				  symbol->address + function->size_bytes - 1);
	if (symbol->name_bytes == 0) {
		function->flags |= FUNCTION_UNNAMED;
		return function;
	}
	function->symbol = g_strndup(symbol->name, symbol->name_bytes);
	if (!(function->flags & FUNCTION_PLT)) {
		function->flags |= thunk_flags(function->symbol);
		find_parent(binary, function, symbol);
	}
	return function;
}

static const struct function *function_at(Binary *binary, uint64_t address)
{
	const struct symbol *symbol = table_find(binary->table, address);

	return symbol ? function_of(binary, symbol) : NULL;
}

const struct function *binary_function(Binary *binary, uint64_t offset)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = enter(binary);
	uint64_t address;
	const struct function *function =
		address_of(binary, offset, &address) ? function_at(binary, address) : NULL;

	/* Segments that contradict each other can put a function's start anywhere. */
	if (function && offset - function->offset < function->size_bytes)
		return function;
	return g_hash_table_lookup(binary->functions, &offset)
		       ?: add_function(binary, offset, 1, FUNCTION_UNNAMED | FUNCTION_UNBOUNDED);
}

const GArray *binary_table(Binary *binary)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = enter(binary);

	return binary->table;
}

const struct function *binary_function_of(Binary *binary, const struct symbol *symbol)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = enter(binary);

	return function_of(binary, symbol);
}

/* A module's debug file is not linked, so it has no addresses to go by. */
static bool measure_slide(Binary *binary)
{
	const struct symbol *start =
		table_find_name(binary->table, (struct bytes){ (const uint8_t *)"_stext", 6 }, NULL);
	uint64_t offset;

	if (!start || !offset_of(binary, start->address, &offset) || !debug_file(binary))
		return false;
	for (struct section section = {}; elf_file_next(binary->debug_file, &section);) {
		if (strcmp(section.name, ".text") == 0) {
			binary->slide = start->address - section.header.sh_addr;
			return true;
		}
	}
	return false;
}

static ElfFile *file_with_dwarf(Binary *binary)
{
	struct section section;

	if (!binary->elf)
		return binary->image && binary->image->symbols && measure_slide(binary) ? binary->debug_file
											: NULL;
	if (!elf_file_find(binary->elf, ".debug_info", &section) &&
	    !elf_file_find(binary->elf, ".zdebug_info", &section))
		return debug_file(binary);
	binary->own_debug_file = elf_file_copy(binary->image->content);
	return binary->own_debug_file;
}

static Source *source_of(Binary *binary)
{
	if (!binary->sought_source) {
		ElfFile *file = file_with_dwarf(binary);

		binary->source = file ? source_open(file, binary->shelf->debug_files) : NULL;
		binary->sought_source = true;
	}
	return binary->source;
}

void binary_source(Binary *binary, uint64_t offset, GArray *out)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = enter(binary);
	uint64_t address;

	if (source_of(binary) && address_of(binary, offset, &address))
		source_frames(binary->source, address - binary->slide, out);
}

uint32_t binary_functions_at(Binary *binary, const char *file, uint32_t line, GPtrArray *out)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = enter(binary);
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint32_t found = source_of(binary) ? source_addresses(binary->source, file, line, addresses) : 0;

	for (size_t i = 0; i < addresses->len; i++) {
		const struct function *function =
			function_at(binary, g_array_index(addresses, uint64_t, i) + binary->slide);

		if (function)
			g_ptr_array_add(out, (void *)(function->parent ?: function));
	}
	return found;
}
