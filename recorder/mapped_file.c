#include "recorder/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "recorder/descriptor.h"
#include "recorder/timebase.h"

/*
 * These file systems show stat() other devices than the one that a mapping names. Their inode numbers repeat
 * from one container or snapshot to the next, so they name a file only within the process's own mounts.
 */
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

enum way {
	BY_MAPPING,
	BY_OWN_ROOT,
	BY_OTHER_ROOT,
};

/* By path, a new file may have got the old one's inode. Through the mapping, deleting it changes only its
 * ctime. */
static int candidate_open(const struct mapped_file *file, const char *path, enum way way, struct stat *status)
{
	AUTO_FD fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0 || fstat(fd, status) < 0 || status->st_ino != file->inode ||
	    (status->st_dev != file->device && (way == BY_OTHER_ROOT || !renumbers_devices(fd))) ||
	    is_since_mapping(file, way == BY_MAPPING ? status->st_mtim : status->st_ctim))
		return -1;
	return g_steal_fd(&fd);
}

struct error *mapped_file_find(const struct mapped_file *file, struct stat *out_status, int *out_fd)
{
	g_autofree char *mapping = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->tid,
						   file->start, file->start + file->size_bytes);
	const struct {
		int32_t pid;
		enum way way;
	} roots[] = { { file->tid, BY_OWN_ROOT },
		      { file->elder_pid, BY_OWN_ROOT },
		      { getpid(), BY_OTHER_ROOT } };

	*out_fd = candidate_open(file, mapping, BY_MAPPING, out_status);
	for (size_t i = 0; *out_fd < 0 && i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *path = g_strdup_printf("/proc/%d/root%s", roots[i].pid, file->path);

		*out_fd = candidate_open(file, path, roots[i].way, out_status);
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
