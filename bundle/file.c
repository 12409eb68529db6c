#include "bundle/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct PendingFile {
	char *path;
	char *temporary_path; /* NULL once renamed, and for a device or pipe, which is written in place */
	int fd;
};

struct error *file_read_at(int fd, uint64_t offset, size_t size, void *out)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)out + done, size - done, (off_t)(offset + done)));

		if (got < 0)
			return error_errno(errno, "cannot read at offset %" PRIu64, offset + done);
		if (got == 0)
			return error_new("the file ends early, at offset %" PRIu64, offset + done);
		done += got;
	}
	return NULL;
}

struct error *file_write_all(int fd, struct bytes bytes)
{
	for (size_t done = 0; done < bytes.size;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, bytes.data + done, bytes.size - done));

		if (put < 0)
			return error_errno(errno, "cannot write");
		done += put;
	}
	return NULL;
}

struct error *pending_file_open(const char *path, PendingFile **out)
{
	g_autoptr(PendingFile) file = g_new0(PendingFile, 1);
	struct stat status;

	file->path = g_strdup(path);
	/* A rename would replace /dev/null or a named pipe with a regular file. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		file->fd = open(path, O_WRONLY | O_CLOEXEC);
	} else {
		file->temporary_path = g_strconcat(path, ".XXXXXX.tmp", NULL);
		file->fd = g_mkstemp_full(file->temporary_path, O_RDWR | O_CLOEXEC, 0600);
	}
	if (file->fd < 0)
		return error_errno(errno, "cannot create %s", path);
	*out = g_steal_pointer(&file);
	return NULL;
}

int pending_file_fd(const PendingFile *file)
{
	return file->fd;
}

struct error *pending_file_commit(PendingFile *file)
{
	if (!file->temporary_path)
		return NULL;
	if (fsync(file->fd) < 0 || rename(file->temporary_path, file->path) < 0)
		return error_errno(errno, "cannot write %s", file->path);
	g_clear_pointer(&file->temporary_path, g_free);

	g_autofree char *folder = g_path_get_dirname(file->path);
	int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* A drop folder may be writable and not readable; the file is whole either way. */
	if (folder_fd < 0)
		return NULL;
	struct error *err = fsync(folder_fd) < 0 ? error_errno(errno, "cannot sync %s", folder) : NULL;

	close(folder_fd);
	return err;
}

void pending_file_free(PendingFile *file)
{
	if (!file)
		return;
	if (file->fd >= 0) {
		close(file->fd);
		if (file->temporary_path)
			unlink(file->temporary_path);
	}
	g_free(file->temporary_path);
	g_free(file->path);
	g_free(file);
}
