#include "recorder/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "recorder/descriptor.h"
#include "recorder/timebase.h"

/* These file systems show stat() other devices than the one that a mapping names. */
static bool renumbers_devices(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == (long)BTRFS_SUPER_MAGIC);
}

static bool is_since_mapping(const struct mapped_file *file, struct timespec time)
{
	uint64_t ns = time.tv_sec * NS_PER_SECOND + time.tv_nsec;

	return file->wall_ns && ns > file->wall_ns && ns <= clock_now_ns(CLOCK_REALTIME);
}

/* By path, a new file may have got the old one's inode. Through the mapping, deleting it changes only its
 * ctime. */
static int candidate_open(const struct mapped_file *file, const char *path, bool by_mapping,
			  struct stat *status)
{
	AUTO_FD fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0 || fstat(fd, status) < 0 || status->st_ino != file->inode ||
	    (status->st_dev != file->device && !renumbers_devices(fd)) ||
	    is_since_mapping(file, by_mapping ? status->st_mtim : status->st_ctim))
		return -1;
	return g_steal_fd(&fd);
}

struct error *mapped_file_find(const struct mapped_file *file, struct stat *out_status, int *out_fd)
{
	g_autofree char *mapping = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->tid,
						   file->start, file->start + file->size_bytes);
	int32_t roots[] = { file->tid, file->parent_pid, getpid() };

	*out_fd = candidate_open(file, mapping, true, out_status);
	for (size_t i = 0; *out_fd < 0 && i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *path = g_strdup_printf("/proc/%d/root%s", roots[i], file->path);

		*out_fd = candidate_open(file, path, false, out_status);
	}
	return *out_fd < 0 ? error_new("it was gone or changed before the recorder could open it") : NULL;
}

struct error *regular_file_reopen(int path_fd, int *out_fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", path_fd);
	struct stat status;

	if (fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode))
		return error_new("it is not a regular file");
	*out_fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return *out_fd < 0 ? error_errno(errno, "cannot open it") : NULL;
}
