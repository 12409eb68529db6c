#include "bundle/tar_index.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "bundle/file.h"
#include "bundle/manifest.h"
#include "bundle/search.h"

#define BLOCK_BYTES 512UL
#define END_BYTES (2 * BLOCK_BYTES)

struct TarIndex {
	uint64_t file_bytes;
	GArray *extents; /* struct tar_extent, in the order of the file */
	GHashTable *numbers; /* by name: its place in `extents`, from 1 */
};

typedef struct archive TarReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarReader, archive_read_free)

static struct tar_extent extent_at(const TarIndex *index, size_t place)
{
	return g_array_index(index->extents, struct tar_extent, place);
}

static struct tar_extent extent_within(const TarIndex *index, uint64_t offset, uint64_t size_bytes)
{
	if (offset > index->file_bytes)
		return (struct tar_extent){};
	return (struct tar_extent){ offset, MIN(size_bytes, index->file_bytes - offset) };
}

static uint64_t padded_end(struct tar_extent extent)
{
	return (extent.offset + extent.size_bytes + BLOCK_BYTES - 1) & -BLOCK_BYTES;
}

static void index_headers(TarIndex *index, int fd)
{
	g_autoptr(TarReader) tar = archive_read_new();
	struct archive_entry *entry;
	size_t most_damaged_blocks = MANIFEST_MAX_BYTES / BLOCK_BYTES;

	/* Left to find the format itself, libarchive gives up if the first header is damaged. */
	archive_read_set_format(tar, ARCHIVE_FORMAT_TAR);
	if (archive_read_open_fd(tar, fd, END_BYTES) != ARCHIVE_OK)
		return;
	for (int status;
	     (status = archive_read_next_header(tar, &entry)) != ARCHIVE_EOF && status != ARCHIVE_FATAL;) {
		const char *name = status == ARCHIVE_RETRY ? NULL : archive_entry_pathname(entry);
		struct tar_extent extent =
			extent_within(index, archive_filter_bytes(tar, 0), archive_entry_size(entry));

		/* No header within the room of a manifest: this is no bundle, however large it is. */
		if (!name && !index->extents->len && !most_damaged_blocks--)
			return;
		if (!name || !extent.offset)
			continue;
		g_array_append_val(index->extents, extent);
		g_hash_table_insert(index->numbers, g_strdup(name), GUINT_TO_POINTER(index->extents->len));
	}
}

struct error *tar_index_read(int fd, TarIndex **out)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_errno(errno, "cannot examine it");
	if (!S_ISREG(status.st_mode))
		return error_new("not a bundle: it is not a regular file");
	*out = g_new(TarIndex, 1);
	**out = (TarIndex){ status.st_size, g_array_new(FALSE, FALSE, sizeof(struct tar_extent)),
			    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	index_headers(*out, fd);
	return NULL;
}

void tar_index_free(TarIndex *index)
{
	if (!index)
		return;
	g_array_unref(index->extents);
	g_hash_table_unref(index->numbers);
	g_free(index);
}

struct tar_extent tar_index_find(const TarIndex *index, const char *name)
{
	size_t number = GPOINTER_TO_UINT(g_hash_table_lookup(index->numbers, name));

	return number ? extent_at(index, number - 1) : (struct tar_extent){};
}

struct tar_extent tar_index_infer(const TarIndex *index, struct tar_extent before, uint64_t size_bytes)
{
	struct tar_extent extent = extent_within(index, padded_end(before) + BLOCK_BYTES, size_bytes);
	size_t next = FIRST_WHERE(i, index->extents->len, extent_at(index, i).offset > before.offset);
	bool taken = next < index->extents->len && extent_at(index, next).offset <= padded_end(extent);

	return !before.offset || taken ? (struct tar_extent){} : extent;
}

static struct error *zeros_check(int fd, uint64_t offset, size_t size)
{
	uint8_t bytes[END_BYTES];
	struct error *err = file_read_at(fd, offset, size, bytes);

	for (size_t i = 0; !err && i < size; i++)
		if (bytes[i])
			return error_new("the byte at offset %" PRIu64 " is not zero", offset + i);
	return err;
}

struct error *tar_index_check_padding(const TarIndex *index, int fd)
{
	struct tar_extent extent = {};
	struct error *err = NULL;

	for (size_t i = 0; !err && i < index->extents->len; i++) {
		extent = extent_at(index, i);

		uint64_t end = extent.offset + extent.size_bytes;

		err = zeros_check(fd, end, padded_end(extent) - end);
	}
	return err ?: zeros_check(fd, padded_end(extent), END_BYTES);
}
