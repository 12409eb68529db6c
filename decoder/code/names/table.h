/* A symbol table: ranges of addresses with their names, from any source. Read-only once finished. */
#pragma once

#include "decoder/code/names/symbols.h"

enum binding {
	BINDING_LOCAL,
	BINDING_WEAK,
	BINDING_GLOBAL,
};

struct symbol {
	uint64_t address;
	uint64_t end; /* of an unsized symbol, how far it may reach at most */
	const char *name; /* borrowed, and not terminated */
	uint32_t name_bytes; /* 0 for bare bounds */
	uint32_t source_file; /* numbers the file that a local symbol was compiled from; 0 if unknown */
	uint32_t outer; /* set by table_finish(): the earlier symbol that reaches furthest */
	uint8_t binding;
	uint8_t flags; /* those of enum function_flag that the name does not tell */
	bool unsized;
};

/* A table is a GArray of struct symbol. Aliases stay in it, next to each other. */
GArray *table_new(void);
/* Sorts it, sizes the unsized symbols and drops the labels inside functions. */
void table_finish(GArray *table);

/* The best-named symbol that holds the address, or NULL. */
const struct symbol *table_find(const GArray *table, uint64_t address);
/* Whether table_find() gives this symbol for all of its addresses. */
bool table_is_solid(const GArray *table, const struct symbol *symbol);
/* The symbol with this name that the code of `near` would mean by it, or NULL. */
const struct symbol *table_find_name(const GArray *table, struct bytes name, const struct symbol *near);

/* Adds the code symbols in the text of /proc/kallsyms, which must outlive the table. */
void table_add_kallsyms(GArray *table, struct bytes text);
