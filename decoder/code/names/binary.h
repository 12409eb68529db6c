/* All that is known of one content: its symbols, its functions and its source. Any thread may ask. */
#pragma once

#include "decoder/code/names/source.h"
#include "decoder/code/names/table.h"

typedef struct Binary Binary;

/* What the binaries of a bundle have in common. */
struct shelf {
	DebugFiles *debug_files;
	_Atomic uint32_t function_count;
	GMutex lock;
	GHashTable *kernel_tables; /* by the Content that holds their text, which modules may share */
};

/* `image` is NULL for addresses outside all mappings. `bias` matters only if it has the kernel's symbols. */
Binary *binary_new(struct shelf *shelf, const struct image *image, uint64_t bias);
void binary_free(Binary *binary);

const struct image *binary_image(const Binary *binary);
/* Before the first question: names another image with the same content. */
void binary_add_image(Binary *binary, const struct image *image);

const struct function *binary_function(Binary *binary, uint64_t offset);
/* Appends struct source_frame. */
void binary_source(Binary *binary, uint64_t offset, GArray *out);

/* Its finished table, and the function of a symbol in it, which is NULL if that lies outside its bytes. */
const GArray *binary_table(Binary *binary);
const struct function *binary_function_of(Binary *binary, const struct symbol *symbol);

/* As source_addresses(), but it appends the functions that hold them. */
uint32_t binary_functions_at(Binary *binary, const char *file, uint32_t line, GPtrArray *out);

/* Every binary in the bundle, in an order that is the same in every run. */
GPtrArray *symbols_binaries(Symbols *symbols);
