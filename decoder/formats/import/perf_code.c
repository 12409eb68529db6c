#include "decoder/formats/import/perf_code.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "decoder/formats/import/host_elf.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define IDENTITY_BYTES 24
#define CPU_ENTRY_AREA 0xfffffe0000000000
#define CPU_ENTRY_AREA_BYTES (1ULL << 39)

struct build_id {
	uint8_t size_bytes;
	uint8_t bytes[PERF_BUILD_ID_BYTES];
};

struct mapped_file {
	uint64_t image;
	char *path;
	struct build_id build_id;
	uint64_t inode, generation; /* given in place of a build id */
	bool in_kernel;
	bool wanted; /* a process that ran had it mapped */
	bool came_late; /* kernel code that was loaded during the recording */
};

/* A mapping from before the recording, of a process that may never run in it. */
struct old_mapping {
	int32_t pid;
	struct mapped_file *file;
};

struct PerfCode {
	struct import *import;
	GPtrArray *files;
	GHashTable *file_set;
	GHashTable *build_ids; /* by path */
	GArray *old_mappings;
	GHashTable *running_pids;
};

static unsigned int file_hash(const void *key)
{
	const struct mapped_file *file = key;

	return g_str_hash(file->path) + file->inode + load_le32(file->build_id.bytes);
}

static gboolean file_equal(const void *left, const void *right)
{
	const struct mapped_file *a = left, *b = right;

	return strcmp(a->path, b->path) == 0 && a->inode == b->inode && a->generation == b->generation &&
	       memcmp(&a->build_id, &b->build_id, sizeof(a->build_id)) == 0;
}

static void file_free(void *data)
{
	struct mapped_file *file = data;

	g_free(file->path);
	g_free(file);
}

PerfCode *perf_code_new(struct import *import)
{
	PerfCode *code = g_new(PerfCode, 1);

	*code = (PerfCode){ import,
			    g_ptr_array_new_with_free_func(file_free),
			    g_hash_table_new(file_hash, file_equal),
			    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
			    g_array_new(FALSE, FALSE, sizeof(struct old_mapping)),
			    g_hash_table_new(NULL, NULL) };
	return code;
}

void perf_code_free(PerfCode *code)
{
	if (!code)
		return;
	g_hash_table_unref(code->file_set);
	g_hash_table_unref(code->build_ids);
	g_array_unref(code->old_mappings);
	g_hash_table_unref(code->running_pids);
	g_ptr_array_unref(code->files);
	g_free(code);
}

static struct build_id build_id_of(struct bytes field, size_t size_bytes)
{
	struct build_id id = { .size_bytes = MIN(size_bytes, field.size) };

	if (id.size_bytes)
		memcpy(id.bytes, field.data, id.size_bytes);
	return id;
}

static struct error *take_build_id(PerfCode *code, const struct perf_event *event)
{
	struct reader r = reader_over(event->body, "build id record");

	reader_le32(&r); /* pid */

	struct bytes field = reader_bytes(&r, PERF_BUILD_ID_BYTES);
	uint8_t size = reader_le32(&r);
	struct build_id id = build_id_of(field, event->misc & PERF_MISC_BUILD_ID_SIZE ? size : field.size);

	g_hash_table_insert(code->build_ids, g_strdup(reader_string(&r)), g_memdup2(&id, sizeof(id)));
	return reader_finish(&r);
}

static void add_mapping(PerfCode *code, struct mapped_file *wanted, struct map_record map, uint64_t tsc)
{
	struct mapped_file *file = g_hash_table_lookup(code->file_set, wanted);

	if (!file) {
		file = g_memdup2(wanted, sizeof(*wanted));
		file->path = g_strdup(wanted->path);
		file->image = ++code->import->image_count;
		g_ptr_array_add(code->files, file);
		g_hash_table_add(code->file_set, file);
	}
	if (tsc || file->in_kernel || draft_manifest(code->import->draft)->per_thread)
		file->wanted = true;
	else
		g_array_append_vals(code->old_mappings, (&(struct old_mapping){ map.pid, file }), 1);
	map.image = file->image;
	draft_add_state(code->import->draft, &(struct record){ .kind = RECORD_MAP, .tsc = tsc, .map = map });
}

static void read_identity(struct reader *r, const struct perf_event *event, struct mapped_file *file)
{
	struct reader identity = reader_over(reader_bytes(r, IDENTITY_BYTES), "file identity");

	if (event->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = reader_le32(&identity);

		file->build_id = build_id_of(reader_bytes(&identity, PERF_BUILD_ID_BYTES), size);
	} else {
		reader_le64(&identity); /* the device */
		file->inode = reader_le64(&identity);
		file->generation = reader_le64(&identity);
	}
	reader_le64(r); /* protection and flags */
}

static struct error *take_mapping(PerfCode *code, const struct perf_event *event)
{
	struct reader r = reader_over(event->body, "mapping record");
	struct mapped_file file = { .in_kernel = (event->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
						 PERF_RECORD_MISC_KERNEL };
	struct map_record map = { .pid = (int32_t)reader_le32(&r) };

	reader_le32(&r); /* tid */
	map.start = reader_le64(&r);
	map.size_bytes = reader_le64(&r);
	map.offset = reader_le64(&r);
	if (event->type == PERF_RECORD_MMAP2)
		read_identity(&r, event, &file);

	const char *path = reader_string(&r);

	if (file.in_kernel) {
		map.pid = PID_KERNEL;
		map.offset = 0;
		path = g_str_has_prefix(path, KERNEL_NAME) ? KERNEL_NAME : path;
	} else if (strcmp(path, "[vdso]") == 0 && map.start <= UINT32_MAX) {
		path = "[vdso32]";
	}
	file.path = (char *)path;
	/* Without the right to see addresses, perf says that the kernel is everywhere. */
	if (!(event->misc & PERF_RECORD_MISC_MMAP_DATA) && !(file.in_kernel && map.start == 0))
		add_mapping(code, &file, map, event->tsc);
	/* Some kernels run their entry code from an alias, which perf did not always record. */
	if (strcmp(path, KERNEL_NAME) == 0 && !event->tsc)
		add_mapping(code, &file,
			    (struct map_record){ PID_KERNEL, CPU_ENTRY_AREA, CPU_ENTRY_AREA_BYTES, 0, 0 }, 0);
	return reader_finish(&r);
}

/* Whatever kcore holds at this place is no longer there. */
static struct error *take_kernel_symbol(PerfCode *code, const struct perf_event *event)
{
	struct reader r = reader_over(event->body, "kernel symbol record");
	struct map_record map = { .pid = PID_KERNEL, .start = reader_le64(&r) };

	map.size_bytes = reader_le32(&r);
	reader_le16(&r); /* type */

	bool is_removed = reader_le16(&r) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	struct mapped_file file = { .path = (char *)reader_string(&r),
				    .in_kernel = true,
				    .came_late = event->tsc };

	if (!is_removed)
		add_mapping(code, &file, map, event->tsc);
	return reader_finish(&r);
}

struct error *perf_code_take(PerfCode *code, const struct perf_event *event)
{
	if (event->type == PERF_TOOL_BUILD_ID)
		return take_build_id(code, event);
	return event->type == PERF_RECORD_KSYMBOL ? take_kernel_symbol(code, event)
						  : take_mapping(code, event);
}

void perf_code_note_running(PerfCode *code, int32_t pid)
{
	g_hash_table_add(code->running_pids, GINT_TO_POINTER(pid));
}

/* The vDSO has no file, but every process on the same host and kernel has the same one. */
static bool is_our_vdso(const Manifest *manifest, const struct mapped_file *file)
{
	struct utsname host;

	return strcmp(file->path, "[vdso]") == 0 && uname(&host) == 0 &&
	       g_strcmp0(manifest->host, host.nodename) == 0 &&
	       g_strcmp0(manifest->kernel, host.release) == 0;
}

static bool is_the_mapped_file(const struct mapped_file *file)
{
	struct stat status;
	long generation = 0;

	if (stat(file->path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_ino != file->inode)
		return false;

	int fd = open(file->path, O_RDONLY | O_CLOEXEC);
	/* A file that is built again often gets its old inode back. */
	bool is_newer = file->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
			(uint32_t)generation != file->generation;

	close(fd);
	return !is_newer;
}

static struct error *find_file(const struct import *import, const struct mapped_file *file,
			       struct bytes build_id, HostElf **out)
{
	if (file->came_late)
		return error_new("it was loaded after perf copied the kernel");
	if (file->in_kernel)
		return error_new(
			"the kernel patches its code as it runs, and only `perf record --kcore` copies that");
	if (!file->wanted)
		return error_new("no process that mapped it ran");
	if (!build_id.size && is_our_vdso(draft_manifest(import->draft), file))
		return host_elf_open_vdso(out);
	if (!build_id.size && !import->sysroot && !is_the_mapped_file(file))
		return error_new("perf recorded no build id, and this host does not have the very file that "
				 "was mapped");
	return host_elf_find(import, file->path, build_id, out);
}

static enum image_kind kind_of(const struct mapped_file *file)
{
	if (file->in_kernel)
		return IMAGE_MEMORY;
	if (strcmp(file->path, "[uprobes]") == 0)
		return IMAGE_PROBES;
	if (g_regex_match_simple("^(//anon|/anon_hugepage|/dev/zero|/SYSV|\\[(heap|stack|anon))", file->path,
				 G_REGEX_RAW, 0))
		return IMAGE_ANONYMOUS;
	return IMAGE_ELF;
}

/* Returns false if it is a program's file, and was not found. */
static bool add_image(const PerfCode *code, const struct mapped_file *file)
{
	const struct build_id *id =
		file->build_id.size_bytes ? NULL : g_hash_table_lookup(code->build_ids, file->path);
	struct image_record image = { .id = file->image, .kind = kind_of(file), .path = file->path };
	g_autoptr(HostElf) elf = NULL;
	struct error *err = NULL;

	id = id ?: &file->build_id;
	image.build_id = (struct bytes){ id->bytes, id->size_bytes };
	if (image.kind == IMAGE_ELF || image.kind == IMAGE_MEMORY)
		err = find_file(code->import, file, image.build_id, &elf);
	if (elf) {
		image.content = draft_add_content(code->import->draft, host_elf_bytes(elf));
		image.build_id = host_elf_build_id(elf);
	}
	image.missing = err ? err->message : NULL;
	draft_add_state(code->import->draft, &(struct record){ .kind = RECORD_IMAGE, .image = image });
	error_free(err);
	return elf || !file->wanted || image.kind != IMAGE_ELF || strcmp(file->path, "[vsyscall]") == 0;
}

void perf_code_finish(PerfCode *code, bool has_kcore)
{
	const char *first_missing = NULL;
	unsigned int missing = 0;

	for (size_t i = 0; i < code->old_mappings->len; i++) {
		const struct old_mapping *mapping = &g_array_index(code->old_mappings, struct old_mapping, i);

		mapping->file->wanted |=
			g_hash_table_contains(code->running_pids, GINT_TO_POINTER(mapping->pid));
	}

	for (size_t i = 0; i < code->files->len; i++) {
		const struct mapped_file *file = code->files->pdata[i];

		if (!add_image(code, file) && missing++ == 0)
			first_missing = file->path;
	}
	if (missing)
		g_ptr_array_add(code->import->notes,
				g_strdup_printf("%u mapped file%s not found, such as %s: say where with "
						"--sysroot or --buildid-dir",
						missing, missing == 1 ? " was" : "s were", first_missing));
	if (!has_kcore && draft_manifest(code->import->draft)->traces_kernel)
		g_ptr_array_add(code->import->notes,
				g_strdup("the kernel's code is missing: record with `perf record --kcore`"));
}
