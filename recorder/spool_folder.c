#include "recorder/spool_folder.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "recorder/descriptor.h"
#include "recorder/folder.h"
#include "recorder/output.h"

#define SHIPPED_SUFFIX ".shipped"

static int path_compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Their names sort by time. */
static GPtrArray *paths_matching(const char *folder, const char *pattern)
{
	g_autofree char *inside = g_build_filename(folder, ".", NULL);
	g_auto(GStrv) names = folder_names(AT_FDCWD, inside);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (char **name = names; *name; name++)
		if (fnmatch(pattern, *name, 0) == 0)
			g_ptr_array_add(paths, g_build_filename(folder, *name, NULL));
	g_ptr_array_sort(paths, path_compare);
	return paths;
}

static bool is_shipped(const char *bundle)
{
	g_autofree char *mark = g_strconcat(bundle, SHIPPED_SUFFIX, NULL);

	return access(mark, F_OK) == 0;
}

char **spool_unshipped(const char *folder)
{
	g_autoptr(GPtrArray) bundles = paths_matching(folder, DATED_NAME_PATTERN);
	g_autoptr(GStrvBuilder) unshipped = g_strv_builder_new();

	for (size_t i = 0; i < bundles->len; i++)
		if (!is_shipped(bundles->pdata[i]))
			g_strv_builder_add(unshipped, bundles->pdata[i]);
	return g_strv_builder_end(unshipped);
}

void spool_mark_shipped(const char *bundle)
{
	g_autofree char *mark = g_strconcat(bundle, SHIPPED_SUFFIX, NULL);
	/* The program may have moved it. */
	int fd = access(bundle, F_OK) == 0 ? open(mark, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;

	fd_clear(&fd);
}

static uint64_t allocated_bytes(const char *path)
{
	struct stat status;

	return lstat(path, &status) < 0 ? 0 : (uint64_t)status.st_blocks * 512;
}

struct error *spool_make_room(const char *folder, uint64_t cap_bytes, uint64_t wanted_bytes,
			      bool spares_unshipped)
{
	g_autoptr(GPtrArray) bundles = paths_matching(folder, DATED_NAME_PATTERN);
	uint64_t total_bytes = wanted_bytes, spared_bytes = wanted_bytes;

	if (wanted_bytes > cap_bytes)
		return error_remedy(
			error_new("its %" PRIu64 " MiB are more than the spool may hold", wanted_bytes >> 20),
			"raise --spool-size, or lower --before");
	for (size_t i = 0; i < bundles->len; i++) {
		uint64_t bytes = allocated_bytes(bundles->pdata[i]);

		total_bytes += bytes;
		spared_bytes += spares_unshipped && !is_shipped(bundles->pdata[i]) ? bytes : 0;
	}
	if (spared_bytes > cap_bytes)
		return error_remedy(error_new("%s is full of bundles that have not been shipped", folder),
				    "mend --on-bundle, or move them away");
	for (size_t i = 0; total_bytes > cap_bytes && i < bundles->len; i++) {
		g_autofree char *mark = g_strconcat(bundles->pdata[i], SHIPPED_SUFFIX, NULL);

		if (spares_unshipped && !is_shipped(bundles->pdata[i]))
			continue;
		total_bytes -= allocated_bytes(bundles->pdata[i]);
		unlink(bundles->pdata[i]);
		unlink(mark);
	}
	return NULL;
}

void spool_tidy(const char *folder)
{
	g_autoptr(GPtrArray) unfinished = paths_matching(folder, DATED_NAME_PATTERN ".??????.tmp");

	for (size_t i = 0; i < unfinished->len; i++)
		unlink(unfinished->pdata[i]);
}
