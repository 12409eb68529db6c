#include "bundle/packer.h"

#include <archive.h>
#include <archive_entry.h>

#include "bundle/file.h"

#define COPY_BYTES (1U << 20)
/* A reader indexes a whole member to find one chunk in it. */
#define MEMBER_MAX_CHUNKS 64

/* Chunks that lie together in their file. */
struct run {
	uint64_t offset, size_bytes;
};

struct source {
	struct member member;
	int fd;
	size_t first_run, end_run;
};

struct Packer {
	Manifest *manifest;
	GArray *sources, *runs;
};

typedef struct archive TarWriter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarWriter, archive_write_free)
typedef struct archive_entry TarEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarEntry, archive_entry_free)

Packer *packer_new(const Manifest *description)
{
	Packer *packer = g_new(Packer, 1);

	packer->manifest = manifest_copy(description);
	packer->sources = g_array_new(FALSE, FALSE, sizeof(struct source));
	packer->runs = g_array_new(FALSE, FALSE, sizeof(struct run));
	return packer;
}

void packer_free(Packer *packer)
{
	if (!packer)
		return;
	manifest_free(packer->manifest);
	g_array_unref(packer->sources);
	g_array_unref(packer->runs);
	g_free(packer);
}

static bool member_takes(const struct member *member, const struct chunk *chunk)
{
	return chunk->sequence == member->first_sequence + member->chunks &&
	       (member->kind == STREAM_CONTENT || member->chunks < MEMBER_MAX_CHUNKS);
}

static void member_grow(struct member *member, const struct chunk *chunk)
{
	member->chunks++;
	member->size_bytes += CHUNK_HEADER_BYTES + chunk->stored_bytes;
	member->raw_bytes += chunk->raw_bytes;
	member->first_tsc = MIN(member->first_tsc, chunk->first_tsc);
	member->last_tsc = MAX(member->last_tsc, chunk->last_tsc);
	member->checksum = chunk_fold_checksum(chunk, member->checksum);
}

static struct run *run_at(const Packer *packer, size_t index)
{
	return &g_array_index(packer->runs, struct run, index);
}

static void source_grow(Packer *packer, struct source *source, const struct chunk *chunk)
{
	const struct run *last = source->member.chunks ? run_at(packer, source->end_run - 1) : NULL;

	if (!last || last->offset + last->size_bytes != chunk->offset)
		source->end_run =
			g_array_append_vals(packer->runs, &(struct run){ chunk->offset, 0 }, 1)->len;
	run_at(packer, source->end_run - 1)->size_bytes += CHUNK_HEADER_BYTES + chunk->stored_bytes;
	member_grow(&source->member, chunk);
}

void packer_add(Packer *packer, int fd, const struct chunk *chunks, size_t count, struct content_id content)
{
	for (size_t i = 0; i < count;) {
		struct source source = {
			.member = { .kind = chunks[i].kind,
				    .lane = chunks[i].lane,
				    .content = content,
				    .first_sequence = chunks[i].sequence,
				    .first_tsc = chunks[i].first_tsc },
			.fd = fd,
			.first_run = packer->runs->len,
		};

		for (; i < count && member_takes(&source.member, &chunks[i]); i++)
			source_grow(packer, &source, &chunks[i]);
		g_array_append_val(packer->sources, source);
	}
}

static struct error *tar_error(TarWriter *tar)
{
	if (archive_errno(tar) > 0)
		return error_errno(archive_errno(tar), "cannot write the bundle");
	return error_new("cannot write the bundle: %s", archive_error_string(tar));
}

static struct error *tar_begin(TarWriter *tar, const char *name, uint64_t size_bytes)
{
	g_autoptr(TarEntry) entry = archive_entry_new();

	archive_entry_set_pathname(entry, name);
	archive_entry_set_size(entry, (int64_t)size_bytes);
	archive_entry_set_mode(entry, AE_IFREG | 0600);
	return archive_write_header(tar, entry) == ARCHIVE_OK ? NULL : tar_error(tar);
}

static struct error *tar_append(TarWriter *tar, const void *data, size_t size)
{
	return archive_write_data(tar, data, size) == (ssize_t)size ? NULL : tar_error(tar);
}

static struct error *tar_add_text(TarWriter *tar, const char *name, const char *text)
{
	return tar_begin(tar, name, strlen(text)) ?: tar_append(tar, text, strlen(text));
}

static struct error *source_copy(const Packer *packer, const struct source *source, TarWriter *tar,
				 uint8_t *buffer)
{
	g_autofree char *name = member_name(&source->member);
	struct error *err = tar_begin(tar, name, source->member.size_bytes);

	for (size_t i = source->first_run; i < source->end_run; i++) {
		const struct run *run = run_at(packer, i);

		for (uint64_t done = 0; !err && done < run->size_bytes; done += COPY_BYTES) {
			size_t size = MIN(COPY_BYTES, run->size_bytes - done);

			err = error_context(file_read_at(source->fd, run->offset + done, size, buffer),
					    "reading %s", name)
				      ?: tar_append(tar, buffer, size);
		}
	}
	return err;
}

/* Sideband, code, then PT: what arrives of a bundle that is cut short can be decoded. */
static int source_compare(const void *a, const void *b)
{
	return (int)((const struct source *)a)->member.kind - (int)((const struct source *)b)->member.kind;
}

struct error *packer_write(Packer *packer, int fd)
{
	g_autoptr(TarWriter) tar = archive_write_new();
	g_autofree uint8_t *buffer = g_malloc(COPY_BYTES);

	g_array_sort(packer->sources, source_compare);
	g_array_set_size(packer->manifest->members, 0);
	for (size_t i = 0; i < packer->sources->len; i++)
		g_array_append_val(packer->manifest->members,
				   g_array_index(packer->sources, struct source, i).member);

	g_autofree char *text = manifest_format(packer->manifest);

	if (strlen(text) > MANIFEST_MAX_BYTES)
		return error_new("%u members are more than a manifest can list", packer->sources->len);
	archive_write_set_format_ustar(tar);
	archive_write_set_bytes_per_block(tar, 0); /* unbuffered: the writes are large already */
	if (archive_write_open_fd(tar, fd) != ARCHIVE_OK)
		return tar_error(tar);

	struct error *err = tar_add_text(tar, MANIFEST_NAME, text);

	for (size_t i = 0; !err && i < packer->sources->len; i++)
		err = source_copy(packer, &g_array_index(packer->sources, struct source, i), tar, buffer);
	err = err ?: tar_add_text(tar, MANIFEST_COPY_NAME, text);
	if (err) {
		archive_write_fail(tar);
		return err;
	}
	return archive_write_close(tar) == ARCHIVE_OK ? NULL : tar_error(tar);
}

struct error *packer_save(Packer *packer, const char *path)
{
	g_autoptr(PendingFile) file = NULL;

	return pending_file_open(path, &file) ?: error_context(packer_write(packer, pending_file_fd(file)), "%s", path) ?: pending_file_commit(file);
}
