#include "recorder/kallsyms.h"

#include "bundle/search.h"

/* A line is "ffffffffc0401000 t name\t[owner]\n". */
#define TYPE_COLUMN 17
#define NAME_COLUMN 19
/* Symbols have no sizes. */
#define LAST_FUNCTION_MAX_BYTES (32U << 10)
#define GENERATED_MAX_BYTES (1U << 20)

struct symbol {
	uint64_t address;
	struct bytes line, name, owner;
};

static bool is(struct bytes bytes, const char *text)
{
	return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static bool is_text(struct bytes line)
{
	uint8_t type = g_ascii_tolower((char)line.data[TYPE_COLUMN]);

	return type == 't' || type == 'w';
}

static bool is_generated(const struct symbol *symbol)
{
	return is(symbol->owner, "[bpf]") ||
	       (symbol->owner.size > 10 && memcmp(symbol->owner.data, "[__builtin", 10) == 0);
}

static uint64_t address_of(struct bytes line)
{
	return strtoull((const char *)line.data, NULL, 16);
}

static struct symbol symbol_of(struct bytes line)
{
	const uint8_t *name = line.data + NAME_COLUMN, *end = line.data + line.size - 1;
	const uint8_t *tab = memchr(name, '\t', end - name);

	return (struct symbol){ .line = line,
				.name = { name, (tab ?: end) - name },
				.owner = { tab ? tab + 1 : end, tab ? end - tab - 1 : 0 } };
}

static int symbol_compare(const void *a, const void *b)
{
	return COMPARE(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

static void region_add(GArray *regions, uint64_t start, uint64_t end, struct bytes name, GByteArray *lines)
{
	struct kernel_region region = { start, end, g_strndup((const char *)name.data, name.size),
					lines ? g_byte_array_free_to_bytes(lines) : NULL };

	g_array_append_val(regions, region);
}

/* Adds the region that starts at symbols[0], and returns how many symbols it has. */
static size_t owned_region_add(const struct symbol *symbols, size_t count, GArray *regions)
{
	GByteArray *lines = is_generated(symbols) ? NULL : g_byte_array_new();
	size_t taken = 0;

	do {
		if (lines)
			g_byte_array_append(lines, symbols[taken].line.data, symbols[taken].line.size);
		taken++;
	} while (lines && taken < count && is_text(symbols[taken].line) &&
		 symbols[taken].owner.size == symbols->owner.size &&
		 memcmp(symbols[taken].owner.data, symbols->owner.data, symbols->owner.size) == 0 &&
		 symbols[taken].address - symbols[taken - 1].address < GENERATED_MAX_BYTES);

	uint64_t end = symbols[taken - 1].address + (lines ? LAST_FUNCTION_MAX_BYTES : GENERATED_MAX_BYTES);

	region_add(regions, symbols->address, taken < count ? MIN(end, symbols[taken].address) : end,
		   lines ? symbols->owner : symbols->name, lines);
	return taken;
}

struct kallsyms kallsyms_parse(struct bytes text)
{
	struct kallsyms kallsyms = { .regions = g_array_new(FALSE, FALSE, sizeof(struct kernel_region)) };
	g_autoptr(GArray) owned = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	g_autoptr(GByteArray) core = g_byte_array_new();
	struct reader r = reader_over(text, "kallsyms");
	uint64_t start = 0, end = 0;

	for (const uint8_t *newline;
	     reader_left(&r) && (newline = memchr(text.data + r.offset, '\n', reader_left(&r)));) {
		struct bytes line = reader_bytes(&r, newline + 1 - (text.data + r.offset));

		if (line.size <= NAME_COLUMN || line.data[TYPE_COLUMN - 1] != ' ')
			continue;

		struct symbol symbol = symbol_of(line);

		if (symbol.owner.size) {
			symbol.address = address_of(line);
			g_array_append_val(owned, symbol);
		} else if (is(symbol.name, "_etext")) {
			end = address_of(line);
		} else if (!end && is_text(line)) {
			g_byte_array_append(core, line.data, line.size);
			if (is(symbol.name, "_stext"))
				start = address_of(line);
			if (is(symbol.name, "__switch_to_asm"))
				kallsyms.stack_switch_ip = address_of(line);
		}
	}
	if (!start || end <= start)
		return kallsyms;
	region_add(kallsyms.regions, start, end, (struct bytes){ (const uint8_t *)"[kernel]", 8 },
		   g_steal_pointer(&core));
	g_array_sort(owned, symbol_compare);
	for (size_t i = 0; i < owned->len;) {
		const struct symbol *symbol = &g_array_index(owned, struct symbol, i);

		i += is_text(symbol->line) ? owned_region_add(symbol, owned->len - i, kallsyms.regions) : 1;
	}
	return kallsyms;
}

void kallsyms_clear(struct kallsyms *kallsyms)
{
	for (size_t i = 0; i < kallsyms->regions->len; i++) {
		g_free(g_array_index(kallsyms->regions, struct kernel_region, i).name);
		g_bytes_unref(g_array_index(kallsyms->regions, struct kernel_region, i).symbols);
	}
	g_array_unref(kallsyms->regions);
}
