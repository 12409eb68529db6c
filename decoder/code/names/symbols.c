#include "decoder/code/names/symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

#include "bundle/search.h"
#include "decoder/code/names/binary.h"
#include "decoder/code/names/demangle.h"

/* Images share a binary if they agree in all of this. */
struct binary_key {
	const void *content; /* the image itself if it has none */
	const Content *symbols;
	uint64_t bias; /* the kernel's symbols have absolute addresses; otherwise 0 */
};

struct Symbols {
	Images *images;
	const GArray *records;
	struct shelf shelf;
	GMutex lock;
	GHashTable *binaries; /* by struct binary_key */
};

static unsigned int key_hash(const void *key)
{
	return g_direct_hash(((const struct binary_key *)key)->content);
}

static gboolean key_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct binary_key)) == 0;
}

static Binary *binary_for(Symbols *symbols, const struct image *image, uint64_t bias)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&symbols->lock);
	struct binary_key key = { .content = image && image->content ? (const void *)image->content : image };

	if (image && image->symbols) {
		key.symbols = image->symbols;
		key.bias = bias;
	}

	Binary *binary = g_hash_table_lookup(symbols->binaries, &key);

	if (!binary) {
		binary = binary_new(&symbols->shelf, image, bias);
		g_hash_table_insert(symbols->binaries, g_memdup2(&key, sizeof(key)), binary);
	}
	return binary;
}

static Binary *binary_of_map(Symbols *symbols, const struct map_record *map)
{
	return binary_for(symbols, images_find(symbols->images, map->image), map->start - map->offset);
}

Symbols *symbols_new(Images *images, const GArray *records, const GPtrArray *debug_dirs)
{
	Symbols *symbols = g_new0(Symbols, 1);

	symbols->images = images;
	symbols->records = records;
	symbols->shelf.debug_files = debug_files_new(debug_dirs);
	symbols->shelf.kernel_tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	symbols->binaries = g_hash_table_new_full(key_hash, key_equal, g_free, (GDestroyNotify)binary_free);
	g_mutex_init(&symbols->shelf.lock);
	g_mutex_init(&symbols->lock);
	for (size_t i = 0; i < records->len; i++) {
		const struct record *record = &g_array_index(records, struct record, i);

		if (record->kind == RECORD_MAP)
			binary_add_image(binary_of_map(symbols, &record->map),
					 images_find(images, record->map.image));
	}
	return symbols;
}

void symbols_free(Symbols *symbols)
{
	if (!symbols)
		return;
	g_hash_table_unref(symbols->binaries);
	g_hash_table_unref(symbols->shelf.kernel_tables);
	debug_files_free(symbols->shelf.debug_files);
	g_mutex_clear(&symbols->shelf.lock);
	g_mutex_clear(&symbols->lock);
	g_free(symbols);
}

struct error *debug_dirs_check(const GPtrArray *debug_dirs)
{
	for (size_t i = 0; debug_dirs && i < debug_dirs->len; i++)
		if (access(debug_dirs->pdata[i], R_OK) != 0)
			return error_errno(errno, "cannot read %s", (const char *)debug_dirs->pdata[i]);
	return NULL;
}

GPtrArray *symbols_binaries(Symbols *symbols)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GPtrArray *binaries = g_ptr_array_new();

	for (size_t i = 0; i < symbols->records->len; i++) {
		const struct record *record = &g_array_index(symbols->records, struct record, i);
		Binary *binary = NULL;

		if (record->kind == RECORD_MAP)
			binary = binary_of_map(symbols, &record->map);
		else if (record->kind == RECORD_CODE && *record->code.name)
			binary = binary_for(symbols, images_add_code(symbols->images, &record->code), 0);
		if (binary && g_hash_table_add(seen, binary))
			g_ptr_array_add(binaries, binary);
	}
	return binaries;
}

const struct function *symbols_function(Symbols *symbols, const struct mapping *mapping, uint64_t ip)
{
	return binary_function(binary_for(symbols, mapping->named_image, mapping->named_bias),
			       ip - mapping->named_bias);
}

void symbols_source(Symbols *symbols, const struct mapping *mapping, uint64_t ip, GArray *out)
{
	g_array_set_size(out, 0);
	binary_source(binary_for(symbols, mapping->named_image, mapping->named_bias),
		      ip - mapping->named_bias, out);
}

uint32_t symbols_count(const Symbols *symbols)
{
	return symbols->shelf.function_count;
}

const char *image_file(const struct image *image)
{
	if (image && image->name)
		return g_str_has_prefix(image->name, "bpf_") ? "[bpf]" : "[jit]";
	if (!image || !*image->path)
		return "[unknown]";

	const char *slash = strrchr(image->path, '/');

	return slash ? slash + 1 : image->path;
}

const char *function_file(const struct function *function)
{
	return image_file(function->image);
}

static char *make_name(const struct function *function)
{
	if (!function->symbol)
		return g_strdup_printf("%s+0x%" PRIx64, function_file(function), function->offset);

	g_autofree char *name = demangle(function->symbol, DEMANGLE_FULL);

	return g_strconcat(name, function->flags & FUNCTION_PLT ? "@plt" : "", NULL);
}

const char *function_name(const struct function *function)
{
	char *known = function->name;

	if (known)
		return known;

	char *name = make_name(function);

	if (atomic_compare_exchange_strong(&((struct function *)function)->name, &known, name))
		return name;
	g_free(name);
	return known;
}

/* Code given in line has no content id, and two versions of it can have one name. */
static int compare_images(const struct image *a, const struct image *b)
{
	if (a == b || !a || !b)
		return COMPARE(!!a, !!b);

	int order = strcmp(a->path, b->path) ?: g_strcmp0(a->name, b->name) ?: COMPARE(a->record.id, b->record.id);

	if (order || !a->name)
		return order;

	struct bytes x = content_read(a->content, 0, UINT64_MAX), y = content_read(b->content, 0, UINT64_MAX);

	return COMPARE(x.size, y.size) ?: x.size ? memcmp(x.data, y.data, x.size) : 0;
}

int function_compare(const struct function *a, const struct function *b)
{
	return compare_images(a->image, b->image) ?: COMPARE(a->offset, b->offset);
}
