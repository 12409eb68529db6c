#include "recorder/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "bundle/search.h"
#include "recorder/descriptor.h"

char **folder_names(int parent_fd, const char *path)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	int fd = openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		return g_strv_builder_end(names);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			g_strv_builder_add(names, entry->d_name);
	closedir(folder);
	return g_strv_builder_end(names);
}

static int number_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

GArray *folder_numbers(int parent_fd, const char *path, const char *prefix)
{
	g_auto(GStrv) names = folder_names(parent_fd, path);
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	guint64 number;

	for (char **name = names; *name; name++)
		if (g_str_has_prefix(*name, prefix) &&
		    g_ascii_string_to_unsigned(*name + strlen(prefix), 10, 0, INT64_MAX, &number, NULL))
			g_array_append_val(numbers, number);
	g_array_sort(numbers, number_compare);
	return numbers;
}

struct error *folder_lock(const char *path, const char *role, int *out_fd)
{
	AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(errno, "cannot open the %s %s", role, path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		struct error *err = error_new("a recorder is using the %s %s", role, path);

		err->code = EWOULDBLOCK;
		return err;
	}
	*out_fd = g_steal_fd(&fd);
	return NULL;
}

struct error *private_folder_claim(const char *path, const char *role, int *out_fd)
{
	struct stat status;
	AUTO_FD fd = -1;

	if (g_mkdir_with_parents(path, 0700) < 0)
		return error_errno(errno, "cannot create the %s %s", role, path);

	struct error *err = folder_lock(path, role, &fd);

	if (err)
		return err->code == EWOULDBLOCK ? error_remedy(err, "stop it, or choose another --%s", role)
						: err;
	if (fstat(fd, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
		return error_remedy(error_new("other users can write to the %s %s", role, path),
				    "give it a folder that the recorder's user owns, with mode 0700");
	*out_fd = g_steal_fd(&fd);
	return NULL;
}
