#include "decoder/code/names/debug_files.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <fts.h>

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64

struct DebugFiles {
	GPtrArray *folders; /* ends with NULL */
	GMutex lock;
	GHashTable *paths; /* by build id, as GBytes; NULL until the folders have been walked */
};

DebugFiles *debug_files_new(const GPtrArray *folders)
{
	DebugFiles *files = g_new0(DebugFiles, 1);

	files->folders = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; folders && i < folders->len; i++)
		g_ptr_array_add(files->folders, g_strdup(folders->pdata[i]));
	g_ptr_array_add(files->folders, NULL);
	g_mutex_init(&files->lock);
	return files;
}

void debug_files_free(DebugFiles *files)
{
	if (!files)
		return;
	g_ptr_array_unref(files->folders);
	g_clear_pointer(&files->paths, g_hash_table_unref);
	g_mutex_clear(&files->lock);
	g_free(files);
}

static ElfFile *open_path(const char *path)
{
	return elf_file_take(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

/* Takes `file`, and gives it back if it is the right one. */
static ElfFile *checked(ElfFile *file, struct bytes build_id)
{
	struct bytes own = file ? elf_file_build_id(file) : (struct bytes){};

	if (own.size != build_id.size || memcmp(own.data, build_id.data, own.size) != 0)
		g_clear_pointer(&file, elf_file_free);
	return file;
}

/* The layout that distributions use: .build-id/ab/cdef.debug */
static ElfFile *open_in_tree(const char *folder, struct bytes build_id)
{
	g_autoptr(GString) path = g_string_new(folder);

	g_string_append(path, "/.build-id/");
	for (size_t i = 0; i < build_id.size; i++)
		g_string_append_printf(path, i ? "%02x" : "%02x/", build_id.data[i]);
	g_string_append(path, ".debug");
	return checked(open_path(path->str), build_id);
}

/* A stripped copy has the same build id as the file that is wanted. */
static void index_file(GHashTable *paths, const char *path)
{
	g_autoptr(ElfFile) file = open_path(path);
	struct bytes build_id = file ? elf_file_build_id(file) : (struct bytes){};
	g_autoptr(GBytes) key = g_bytes_new(build_id.data, build_id.size);
	struct section section;

	if (build_id.size &&
	    (elf_file_find(file, ".debug_info", &section) || elf_file_find(file, ".debug_str", &section) ||
	     (elf_file_find(file, ".symtab", &section) && !g_hash_table_contains(paths, key))))
		g_hash_table_insert(paths, g_steal_pointer(&key), g_strdup(path));
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static GHashTable *index_folders(char **folders)
{
	GHashTable *paths =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
	FTS *walk = *folders ? fts_open(folders, FTS_LOGICAL | FTS_NOCHDIR, compare_entries) : NULL;

	if (!walk)
		return paths;
	for (FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F)
			index_file(paths, entry->fts_path);
	fts_close(walk);
	return paths;
}

/* Any file under the folders, whatever it is called. */
static ElfFile *open_anywhere(DebugFiles *files, struct bytes build_id)
{
	[[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&files->lock);
	g_autoptr(GBytes) key = g_bytes_new(build_id.data, build_id.size);

	if (!files->paths)
		files->paths = index_folders((char **)files->folders->pdata);

	const char *path = g_hash_table_lookup(files->paths, key);

	return path ? checked(open_path(path), build_id) : NULL;
}

#define LOAD(library, function) ((typeof(&(function)))dlsym(library, #function))

/* The client is loaded here, not linked: with curl and TLS it would slow the start of every command. */
static ElfFile *download(DebugFiles *files, struct bytes build_id)
{
	if (!*(g_getenv(DEBUGINFOD_URLS_ENV_VAR) ?: ""))
		return NULL;

	[[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&files->lock);
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
	debuginfod_client *client = library ? LOAD(library, debuginfod_begin)() : NULL;

	if (!client)
		return NULL;

	int fd = LOAD(library, debuginfod_find_debuginfo)(client, build_id.data, build_id.size, NULL);

	LOAD(library, debuginfod_end)(client);
	return checked(elf_file_take(fd), build_id);
}

ElfFile *debug_files_open(DebugFiles *files, struct bytes build_id)
{
	ElfFile *file = NULL;

	if (build_id.size < 2 || build_id.size > MAX_BUILD_ID_BYTES)
		return NULL;
	for (char **folder = (char **)files->folders->pdata; *folder && !file; folder++)
		file = open_in_tree(*folder, build_id);
	return file ?: open_in_tree(SYSTEM_FOLDER, build_id) ?: open_anywhere(files, build_id) ?: download(files, build_id);
}
