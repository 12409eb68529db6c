#include "decoder/formats/export/folder.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bundle/file.h"

#define AT_END UINT64_MAX
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-"

struct Folder {
	char *path;
	GHashTable *code_names; /* by a key that says what is in the file */
	struct error *failure;
};

struct error *folder_create(const char *path, Folder **out)
{
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_errno(errno, "cannot create %s", path);

	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);

	if (!listing || g_dir_read_name(listing))
		return error_remedy(error_new("%s exists, and is not an empty folder", path),
				    "remove it, or give -o another name");
	*out = g_new(Folder, 1);
	**out = (Folder){ g_canonicalize_filename(path, NULL),
			  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), NULL };
	return NULL;
}

void folder_free(Folder *folder)
{
	if (!folder)
		return;
	g_free(folder->path);
	g_hash_table_unref(folder->code_names);
	error_free(folder->failure);
	g_free(folder);
}

const char *folder_path(const Folder *folder)
{
	return folder->path;
}

/* An export can have more files than a process may keep open. */
static struct error *write_file(const char *path, uint64_t offset, struct bytes bytes)
{
	g_autofree char *parent = g_path_get_dirname(path);
	int fd = g_mkdir_with_parents(parent, 0700) < 0
			 ? -1
			 : open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	if (fd < 0)
		return error_errno(errno, "cannot create it");
	lseek(fd, offset == AT_END ? 0 : (off_t)offset, offset == AT_END ? SEEK_END : SEEK_SET);

	struct error *err = file_write_all(fd, bytes);

	return close(fd) < 0 && !err ? error_errno(errno, "cannot write") : err;
}

void folder_overwrite(Folder *folder, const char *name, uint64_t offset, struct bytes bytes)
{
	g_autofree char *path = g_build_filename(folder->path, name, NULL);

	if (!folder->failure)
		folder->failure = error_context(write_file(path, offset, bytes), "%s", path);
}

void folder_append(Folder *folder, const char *name, struct bytes bytes)
{
	folder_overwrite(folder, name, AT_END, bytes);
}

void folder_add_elf(Folder *folder, const char *name, uint16_t type, const struct elf_segment *segments,
		    size_t count)
{
	g_autoptr(GByteArray) headers = elf_wrapper_new(type, segments, count);

	folder_append(folder, name, (struct bytes){ headers->data, headers->len });
	for (size_t i = 0; i < count; i++)
		folder_append(folder, name, segments[i].bytes);
}

/* Takes `key`. Returns true if the file is yet to be written. A bundle's names never steer the path. */
static bool name_code(Folder *folder, char *key, const struct image *image, const char **out_name)
{
	const char *slash = strrchr(image->path, '/');
	g_autofree char *base = g_strcanon(g_strndup(image->name
							     ?: slash ? slash + 1
								      : image->path,
						     100),
					   NAME_CHARACTERS, '_');

	*out_name = g_hash_table_lookup(folder->code_names, key);
	if (*out_name) {
		g_free(key);
		return false;
	}
	*out_name = g_strdup_printf("code/%u/%s", g_hash_table_size(folder->code_names),
				    base[strspn(base, ".")] ? base : "code");
	return g_hash_table_insert(folder->code_names, key, (char *)*out_name);
}

const char *folder_add_file(Folder *folder, const struct image *image)
{
	const char *name;

	if (name_code(folder, g_strdup_printf("%p", image->content), image, &name))
		folder_append(folder, name, content_read(image->content, 0, UINT64_MAX));
	return name;
}

const char *folder_add_wrapped(Folder *folder, const struct image *image, uint64_t offset,
			       uint64_t size_bytes, uint64_t address)
{
	const char *name;

	if (name_code(folder,
		      g_strdup_printf("%p %" PRIx64 " %" PRIx64 " %" PRIx64, image->content, offset,
				      size_bytes, address),
		      image, &name))
		folder_add_elf(
			folder, name, ET_EXEC,
			&(struct elf_segment){ address, content_read(image->content, offset, size_bytes) },
			1);
	return name;
}

struct error *folder_finish(Folder *folder)
{
	return g_steal_pointer(&folder->failure);
}
