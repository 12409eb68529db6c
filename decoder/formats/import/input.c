#include "decoder/formats/import/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bundle/file.h"
#include "decoder/formats/spool.h"

#define COPY_BYTES (1U << 20)
#define RESIDENT_BYTES (8U << 20)

struct Input {
	char *path;
	struct bytes bytes;
	size_t consumed_bytes;
};

static struct error *input_map(int fd, const char *path, Input **out)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return error_new("%s is not a regular file", path);

	void *data = status.st_size ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;

	if (data == MAP_FAILED)
		return error_errno(errno, "cannot read %s", path);
	*out = g_new(Input, 1);
	**out = (Input){ .path = g_strdup(path), .bytes = { data, status.st_size } };
	return NULL;
}

struct error *input_open(const char *path, Input **out)
{
	struct stat status;

	/* Opening a device can be enough to make it act. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_new("%s is not a regular file", path);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);

	struct error *err = input_map(fd, path, out);

	close(fd);
	return err;
}

static struct error *copy_all(int from_fd, const char *name, int spool_fd)
{
	g_autofree uint8_t *buffer = g_malloc(COPY_BYTES);
	struct error *err = NULL;

	for (ssize_t got; !err && (got = TEMP_FAILURE_RETRY(read(from_fd, buffer, COPY_BYTES)));)
		err = got < 0 ? error_errno(errno, "cannot read %s", name)
			      : spool_explain(file_write_all(spool_fd, (struct bytes){ buffer, got }));
	return err;
}

static struct error *input_from(int fd, const char *name, Input **out)
{
	struct stat status;
	int spool_fd;

	if (fstat(fd, &status) < 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
		return input_map(fd, name, out);

	struct error *err = spool_open(&spool_fd);

	if (err)
		return err;
	err = copy_all(fd, name, spool_fd) ?: input_map(spool_fd, name, out);
	close(spool_fd);
	return err;
}

struct error *input_open_stream(const char *path, Input **out)
{
	if (strcmp(path, "-") == 0)
		return input_from(STDIN_FILENO, "standard input", out);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);

	struct error *err = input_from(fd, path, out);

	close(fd);
	return err;
}

void input_free(Input *input)
{
	if (!input)
		return;
	if (input->bytes.size)
		munmap((void *)input->bytes.data, input->bytes.size);
	g_free(input->path);
	g_free(input);
}

const char *input_path(const Input *input)
{
	return input->path;
}

struct bytes input_bytes(const Input *input)
{
	return input->bytes;
}

void input_consume(Input *input, size_t size_bytes)
{
	input->consumed_bytes += size_bytes;
	if (input->consumed_bytes < RESIDENT_BYTES)
		return;
	madvise((void *)input->bytes.data, input->bytes.size, MADV_DONTNEED);
	input->consumed_bytes = 0;
}
