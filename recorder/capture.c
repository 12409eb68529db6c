#include "recorder/capture.h"

#include <sys/stat.h>

#include "bundle/file.h"
#include "recorder/elf_file.h"

/* A file is large from this share of the ring on. */
#define LARGE_SHARE 16

struct file_source {
	int fd;
	GArray *blanks; /* struct file_range, read as zeros; or NULL */
};

static struct error *file_source_read(void *context, uint64_t offset, size_t size, uint8_t *out)
{
	const struct file_source *source = context;
	struct error *err = file_read_at(source->fd, offset, size, out);

	for (size_t i = 0; source->blanks && i < source->blanks->len; i++) {
		struct file_range blank = g_array_index(source->blanks, struct file_range, i);
		uint64_t start = MAX(blank.offset, offset),
			 end = MIN(blank.offset + blank.size_bytes, offset + size);

		if (start < end)
			memset(out + (start - offset), 0, end - start);
	}
	return err;
}

static struct error *memory_source_read(void *context, uint64_t offset, size_t size, uint8_t *out)
{
	memcpy(out, (const uint8_t *)g_bytes_get_data(context, NULL) + offset, size);
	return NULL;
}

static struct error *memory_hold(Ring *ring, GBytes *bytes, struct content_id *out)
{
	return ring_hold_content(
		ring,
		&(struct content_source){ g_bytes_get_size(bytes), memory_source_read, .context = bytes },
		out);
}

struct capture capture_failed(enum image_kind kind, struct error *reason)
{
	struct capture capture = { .kind = kind,
				   .missing = g_strdup(reason->message),
				   .may_succeed_later = reason->code == ENOSPC || reason->code == EDQUOT ||
							reason->code == EAGAIN };

	error_free(reason);
	return capture;
}

struct capture capture_file(Ring *ring, int fd, enum image_kind other_kind)
{
	g_autoptr(Elf) elf = elf_file_open(fd);
	struct capture capture = { .kind = elf ? IMAGE_ELF : other_kind };
	struct stat status = {};

	if (capture.kind == IMAGE_ANONYMOUS)
		return capture;
	fstat(fd, &status);

	bool is_large = (uint64_t)status.st_size > ring_usage(ring).size_bytes / LARGE_SHARE;
	g_autoptr(GArray) blanks = elf && is_large ? elf_debug_ranges(elf) : NULL;
	struct content_source source = { status.st_size, file_source_read,
					 .context = &(struct file_source){ fd, blanks } };
	struct error *err = ring_hold_content(ring, &source, &capture.content);
	struct bytes build_id = elf ? elf_build_id(elf) : (struct bytes){};

	if (err)
		capture = capture_failed(capture.kind, err);
	capture.build_id = g_bytes_new(build_id.data, build_id.size);
	return capture;
}

struct capture capture_memory(Ring *ring, enum image_kind kind, GBytes *content, GBytes *symbols)
{
	struct capture capture = { .kind = kind };
	struct error *err = memory_hold(ring, content, &capture.content);

	if (err)
		return capture_failed(kind, err);
	/* Code decodes without its names. */
	if (symbols)
		error_free(memory_hold(ring, symbols, &capture.symbols));
	return capture;
}

void capture_clear(struct capture *capture, Ring *ring)
{
	ring_release_content(ring, capture->content);
	ring_release_content(ring, capture->symbols);
	g_clear_pointer(&capture->build_id, g_bytes_unref);
	g_clear_pointer(&capture->missing, g_free);
}
