#include "bundle/tar_index.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <sys/stat.h>

#include "bundle/file.h"
#include "bundle/manifest.h"

#define READ_BYTES 1024

struct TarIndex {
	GHashTable *extents;
	GByteArray *manifest;
};

typedef struct archive TarReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarReader, archive_read_free)

static void index_headers(TarIndex *index, int fd, uint64_t file_bytes)
{
	g_autoptr(TarReader) tar = archive_read_new();
	struct archive_entry *entry;

	archive_read_support_format_tar(tar);
	if (archive_read_open_fd(tar, fd, READ_BYTES) != ARCHIVE_OK)
		return;
	for (int status;
	     (status = archive_read_next_header(tar, &entry)) != ARCHIVE_EOF && status != ARCHIVE_FATAL;) {
		const char *name = status == ARCHIVE_RETRY ? NULL : archive_entry_pathname(entry);
		struct tar_extent extent = { .offset = archive_filter_bytes(tar, 0) };

		if (!name || extent.offset > file_bytes)
			continue;
		extent.size_bytes = MIN((uint64_t)archive_entry_size(entry), file_bytes - extent.offset);
		g_hash_table_insert(index->extents, g_strdup(name), g_memdup2(&extent, sizeof(extent)));
	}
}

struct error *tar_index_read(int fd, TarIndex **out)
{
	g_autoptr(TarIndex) index = g_new(TarIndex, 1);
	struct stat status;

	index->extents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	index->manifest = g_byte_array_new();
	if (fstat(fd, &status) < 0)
		return error_errno(errno, "cannot examine it");
	if (!S_ISREG(status.st_mode))
		return error_new("not a bundle: it is not a regular file");
	index_headers(index, fd, status.st_size);

	struct tar_extent extent = tar_index_find(index, MANIFEST_NAME);

	if (!extent.size_bytes)
		return error_new("not a bundle, or damaged at its start: it is no tar with a " MANIFEST_NAME);
	if (extent.size_bytes > MANIFEST_MAX_BYTES)
		return error_new(MANIFEST_NAME " is above the limit of %u bytes", MANIFEST_MAX_BYTES);
	g_byte_array_set_size(index->manifest, extent.size_bytes);

	struct error *err = file_read_at(fd, extent.offset, extent.size_bytes, index->manifest->data);

	if (!err)
		*out = g_steal_pointer(&index);
	return err;
}

void tar_index_free(TarIndex *index)
{
	if (!index)
		return;
	g_hash_table_unref(index->extents);
	g_byte_array_unref(index->manifest);
	g_free(index);
}

struct bytes tar_index_manifest(const TarIndex *index)
{
	return (struct bytes){ index->manifest->data, index->manifest->len };
}

struct tar_extent tar_index_find(const TarIndex *index, const char *name)
{
	const struct tar_extent *extent = g_hash_table_lookup(index->extents, name);

	return extent ? *extent : (struct tar_extent){ 0 };
}
