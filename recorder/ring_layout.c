#include "recorder/ring_layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "bundle/manifest.h"
#include "bundle/search.h"

char *epoch_path(uint64_t epoch)
{
	return g_strdup_printf(EPOCH_PREFIX "%" PRIu64, epoch);
}

char *epoch_manifest_path(uint64_t epoch)
{
	return g_strdup_printf(EPOCH_PREFIX "%" PRIu64 "/" MANIFEST_NAME, epoch);
}

char *span_path(uint64_t epoch, uint64_t span)
{
	return g_strdup_printf(EPOCH_PREFIX "%" PRIu64 "/" SPAN_PREFIX "%" PRIu64, epoch, span);
}

char *content_path(struct content_id id)
{
	char name[CONTENT_NAME_BYTES];

	content_id_format(id, name);
	return g_strconcat(RING_CODE_FOLDER "/", name, RING_FILE_SUFFIX, NULL);
}

char *stream_file_name(enum stream_kind kind, uint32_t lane)
{
	if (kind == STREAM_STATE)
		return g_strdup("state" RING_FILE_SUFFIX);
	return g_strdup_printf("%s-%u" RING_FILE_SUFFIX, kind == STREAM_PT ? "pt" : "schedule", lane);
}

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
