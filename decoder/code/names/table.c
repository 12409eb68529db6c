#include "decoder/code/names/table.h"

#include "bundle/search.h"

#define RADIX_BITS 11
#define RADIX (1U << RADIX_BITS)

GArray *table_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct symbol));
}

static bool name_ends_with(const struct symbol *symbol, const char *suffix)
{
	size_t size = strlen(suffix);

	return symbol->name_bytes >= size &&
	       memcmp(symbol->name + symbol->name_bytes - size, suffix, size) == 0;
}

/* The kernel marks the edges of its sections with symbols, which share an address with a function. */
static bool is_marker(const struct symbol *symbol)
{
	static const char *const endings[] = { "_text",	      "_stext",	   "text_start", "text_end",
					       "thunk_start", "thunk_end", "thunk_array" };

	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		if (symbol->name[0] == '_' && name_ends_with(symbol, endings[i]))
			return true;
	return false;
}

/* Higher for the alias that people know: "write" and not "__libc_write", "free" and not "cfree". */
static uint64_t merit(const struct symbol *symbol)
{
	uint64_t underscores = 0;

	if (symbol->name_bytes == 0)
		return symbol->flags & FUNCTION_PLT;
	while (underscores < MIN(symbol->name_bytes, 3) && symbol->name[underscores] == '_')
		underscores++;
	return (uint64_t)!symbol->unsized << 37 | (uint64_t)!is_marker(symbol) << 36 |
	       (3 - underscores) << 34 | (uint64_t)symbol->binding << 32 | (UINT32_MAX - symbol->name_bytes);
}

/* The best of the aliases comes last, where the search for an address ends. */
static int compare_aliases(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (merit(a) != merit(b))
		return COMPARE(merit(a), merit(b));
	return a->name_bytes ? memcmp(b->name, a->name, a->name_bytes) : 0;
}

static size_t aliases_end(const struct symbol *symbols, size_t count, size_t first)
{
	size_t end = first + 1;

	while (end < count && symbols[end].address == symbols[first].address)
		end++;
	return end;
}

/* One stable pass of a radix sort. */
static void sort_by_digit(const struct symbol *from, size_t count, unsigned int shift, struct symbol *to)
{
	uint32_t starts[RADIX + 1] = {};

	for (size_t i = 0; i < count; i++)
		starts[(from[i].address >> shift) % RADIX + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].address >> shift) % RADIX]++] = from[i];
}

/* Every command that names functions waits for this, and qsort() takes several times as long. */
static void sort_by_address(struct symbol *symbols, size_t count)
{
	uint64_t varying = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying |= symbols[i].address ^ symbols[0].address;
		sorted &= symbols[i].address >= symbols[i - 1].address;
	}
	if (sorted)
		return;

	g_autofree struct symbol *spare = g_new(struct symbol, count);

	for (unsigned int shift = 0; shift < 64 && varying >> shift; shift += 2 * RADIX_BITS) {
		sort_by_digit(symbols, count, shift, spare);
		sort_by_digit(spare, count, shift + RADIX_BITS, symbols);
	}
}

static void sort(struct symbol *symbols, size_t count)
{
	sort_by_address(symbols, count);
	for (size_t first = 0, end; first < count; first = end) {
		end = aliases_end(symbols, count, first);
		if (end - first > 1)
			qsort(symbols + first, end - first, sizeof(*symbols), compare_aliases);
	}
}

/* The alias that says where they all end. */
static const struct symbol *best_sized(const struct symbol *aliases, size_t count)
{
	while (count--)
		if (!aliases[count].unsized)
			return &aliases[count];
	return NULL;
}

void table_finish(GArray *table)
{
	struct symbol *symbols = (struct symbol *)table->data;
	size_t count = table->len, kept = 0, outer = 0;
	uint64_t reach = 0;

	sort(symbols, count);
	for (size_t first = 0, end; first < count; first = end) {
		end = aliases_end(symbols, count, first);

		const struct symbol *sized = best_sized(symbols + first, end - first);
		uint64_t next = end < count ? symbols[end].address : UINT64_MAX;
		uint64_t stop = sized ? sized->end : MIN(symbols[end - 1].end, next);

		if (symbols[first].address < reach &&
		    !(sized && (sized->name_bytes || sized->flags & FUNCTION_PLT)))
			continue;
		for (size_t i = first; i < end; i++) {
			symbols[kept] = symbols[i];
			symbols[kept].end = stop;
			symbols[kept++].outer = outer;
		}
		if (stop > reach) {
			reach = stop;
			outer = kept - 1;
		}
	}
	g_array_set_size(table, kept);
}

const struct symbol *table_find(const GArray *table, uint64_t address)
{
	const struct symbol *symbols = (const struct symbol *)table->data;
	size_t after = FIRST_WHERE(i, table->len, symbols[i].address > address);

	if (after == 0)
		return NULL;

	const struct symbol *symbol = &symbols[after - 1];

	if (address >= symbol->end)
		symbol = &symbols[symbol->outer];
	return address < symbol->end ? symbol : NULL;
}

bool table_is_solid(const GArray *table, const struct symbol *symbol)
{
	return symbol == &g_array_index(table, struct symbol, table->len - 1) ||
	       symbol[1].address >= symbol->end;
}

/* Static functions of several files can share a name. */
static uint64_t distance(const struct symbol *symbol, const struct symbol *near)
{
	if (symbol->source_file != near->source_file)
		return UINT64_MAX - symbol->binding;
	return MAX(symbol->address, near->address) - MIN(symbol->address, near->address);
}

const struct symbol *table_find_name(const GArray *table, struct bytes name, const struct symbol *near)
{
	const struct symbol *best = NULL;

	for (size_t i = 0; name.size && i < table->len; i++) {
		const struct symbol *symbol = &g_array_index(table, struct symbol, i);

		if (symbol->name_bytes == name.size && memcmp(symbol->name, name.data, name.size) == 0 &&
		    (!best || (near && distance(symbol, near) < distance(best, near))))
			best = symbol;
	}
	return best;
}

/* "ffffffff81000000 T _stext", with a tab and the module's name after it if it has one. */
static void add_kallsyms_line(GArray *table, const char *at, const char *end)
{
	struct symbol symbol = { .end = UINT64_MAX, .flags = FUNCTION_KERNEL, .unsized = true };

	for (; at < end && g_ascii_isxdigit(*at); at++)
		symbol.address = symbol.address << 4 | ((*at & 0xf) + (*at > '9' ? 9 : 0));
	if (symbol.address == 0 || end - at < 4 || at[0] != ' ' || at[2] != ' ')
		return;

	char type = at[1];
	const char *tab = memchr(at, '\t', end - at);

	if (type != 't' && type != 'T' && type != 'w' && type != 'W')
		return;
	symbol.binding = type == 'T' ? BINDING_GLOBAL : type == 't' ? BINDING_LOCAL : BINDING_WEAK;
	symbol.name = at + 3;
	symbol.name_bytes = (tab ? tab : end - (end[-1] == '\r')) - symbol.name;
	g_array_append_val(table, symbol);
}

void table_add_kallsyms(GArray *table, struct bytes text)
{
	const char *lines = (const char *)text.data;

	for (size_t at = 0; at < text.size;) {
		const char *end = memchr(lines + at, '\n', text.size - at) ?: lines + text.size;

		add_kallsyms_line(table, lines + at, end);
		at = end - lines + 1;
	}
}
