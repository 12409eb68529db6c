#include "decoder/code/image.h"

#include <sys/mman.h>
#include <xxhash.h>

#include "bundle/text.h"

enum piece_state {
	PIECE_UNREAD,
	PIECE_READ,
	PIECE_DAMAGED
};

struct Content {
	Stream *stream; /* NULL for code given in line */
	uint8_t *bytes;
	uint64_t size;
	gsize *pieces; /* enum piece_state, one per chunk */
};

struct Images {
	Bundle *bundle;
	GHashTable *by_id;
	GHashTable *by_code; /* checkpoints repeat code records */
	GHashTable *contents; /* by Stream */
	GPtrArray *allocations;
};

static void content_free(void *data)
{
	Content *content = data;

	munmap(content->bytes, content->size);
	g_free(content->pieces);
	g_free(content);
}

static unsigned int code_hash(const void *key)
{
	const struct image *image = key;

	return g_str_hash(image->name) ^ XXH3_64bits(image->content->bytes, image->content->size);
}

static gboolean code_equal(const void *a, const void *b)
{
	const struct image *x = a, *y = b;

	return strcmp(x->name, y->name) == 0 && x->content->size == y->content->size &&
	       memcmp(x->content->bytes, y->content->bytes, x->content->size) == 0;
}

Images *images_new(Bundle *bundle)
{
	Images *images = g_new(Images, 1);

	images->bundle = bundle;
	images->by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
	images->by_code = g_hash_table_new(code_hash, code_equal);
	images->contents = g_hash_table_new_full(NULL, NULL, NULL, content_free);
	images->allocations = g_ptr_array_new_with_free_func(g_free);
	return images;
}

void images_free(Images *images)
{
	if (!images)
		return;
	g_hash_table_unref(images->by_id);
	g_hash_table_unref(images->by_code);
	g_hash_table_unref(images->contents);
	g_ptr_array_unref(images->allocations);
	g_free(images);
}

static void *keep(Images *images, void *allocation)
{
	g_ptr_array_add(images->allocations, allocation);
	return allocation;
}

/* Address space is reserved for all of it, and memory is used only by the pieces that are read. */
Content *images_content(Images *images, struct content_id id)
{
	Stream *stream = bundle_content(images->bundle, id);
	Content *content = g_hash_table_lookup(images->contents, stream);
	uint64_t size = MIN(stream_raw_bytes(stream), stream_count(stream) * CONTENT_CHUNK_BYTES);

	if (content || size == 0)
		return content;

	void *bytes =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (bytes == MAP_FAILED)
		g_error("out of memory: cannot reserve %zu bytes of address space for code", size);
	content = g_new(Content, 1);
	*content = (Content){
		.stream = stream, .bytes = bytes, .size = size, .pieces = g_new0(gsize, stream_count(stream))
	};
	g_hash_table_insert(images->contents, stream, content);
	return content;
}

static struct image *image_named(Images *images, uint64_t id)
{
	struct image *image = g_hash_table_lookup(images->by_id, &id);

	if (image)
		return image;
	image = keep(images, g_new(struct image, 1));
	*image = (struct image){ .path = "",
				 .build_id = "",
				 .missing = "the bundle does not describe it",
				 .record = { .id = id, .path = "", .missing = "" } };
	g_hash_table_insert(images->by_id, &image->record.id, image);
	return image;
}

const struct image *images_find(Images *images, uint64_t id)
{
	return image_named(images, id);
}

static const char *missing_reason(const struct image_record *record)
{
	if (*record->missing)
		return record->missing;
	return record->kind == IMAGE_ANONYMOUS ? "generated code that no jitdump announced"
					       : "it is not in the bundle";
}

void images_describe(Images *images, const struct image_record *record)
{
	Content *content = images_content(images, record->content);

	*image_named(images, record->id) = (struct image){
		.kind = record->kind,
		.path = record->path,
		.build_id = keep(images, text_hex(record->build_id)),
		.missing = content ? NULL : missing_reason(record),
		.record = *record,
		.content = content,
		.symbols = images_content(images, record->symbols),
	};
}

const struct image *images_add_code(Images *images, const struct code_record *record)
{
	Content content = { .bytes = (uint8_t *)record->bytes.data, .size = record->bytes.size };
	struct image wanted = {
		.kind = IMAGE_MEMORY, .path = "", .build_id = "", .name = record->name, .content = &content
	};
	struct image *image = g_hash_table_lookup(images->by_code, &wanted);

	if (image)
		return image;
	image = keep(images, g_memdup2(&wanted, sizeof(wanted)));
	image->content = keep(images, g_memdup2(&content, sizeof(content)));
	g_hash_table_add(images->by_code, image);
	return image;
}

static enum piece_state piece_load(Content *content, size_t index)
{
	uint64_t offset = index * CONTENT_CHUNK_BYTES;
	size_t size = MIN(content->size - offset, CONTENT_CHUNK_BYTES);

	/* Only a hint: one call costs less than a fault for each page. */
	madvise(content->bytes + offset, size, MADV_POPULATE_WRITE);

	bool sound = stream_chunk(content->stream, index)->raw_bytes == size &&
		     stream_read(content->stream, index, content->bytes + offset);

	return sound ? PIECE_READ : PIECE_DAMAGED;
}

static bool piece_read(Content *content, size_t index)
{
	if (g_once_init_enter(&content->pieces[index]))
		g_once_init_leave(&content->pieces[index], piece_load(content, index));
	return content->pieces[index] == PIECE_READ;
}

struct bytes content_read(Content *content, uint64_t offset, uint64_t size)
{
	if (offset >= content->size)
		return (struct bytes){};

	uint64_t end = offset + MIN(size, content->size - offset);

	for (size_t i = offset / CONTENT_CHUNK_BYTES; content->stream && i * CONTENT_CHUNK_BYTES < end; i++)
		if (!piece_read(content, i))
			end = MAX(offset, i * CONTENT_CHUNK_BYTES);
	return (struct bytes){ content->bytes + offset, end - offset };
}

uint64_t content_size(const Content *content)
{
	return content->size;
}
