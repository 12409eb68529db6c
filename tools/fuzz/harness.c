#include "tools/fuzz/harness.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bundle/file.h"

struct memory_file memory_file_of(struct bytes bytes)
{
	struct memory_file file = { .fd = memfd_create("input", MFD_CLOEXEC) };

	must(file.fd < 0 ? error_errno(errno, "cannot make a file") : file_write_all(file.fd, bytes));
	g_snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

void memory_file_close(struct memory_file *file)
{
	close(file->fd);
}

void must(struct error *err)
{
	if (err)
		g_error("%s", err->message);
}
