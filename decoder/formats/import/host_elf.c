#include "decoder/formats/import/host_elf.h"

#include <elfutils/libdwelf.h>
#include <sys/auxv.h>

#include "bundle/text.h"
#include "decoder/code/space.h"
#include "decoder/formats/perf_layout.h"

struct HostElf {
	Input *input; /* NULL for the vDSO */
	struct bytes bytes;
	Elf *handle;
	GElf_Ehdr header;
	GArray *segments;
	struct bytes build_id;
};

static struct error *host_elf_read(HostElf *elf, struct bytes bytes, const char *path)
{
	const void *build_id = NULL;
	GElf_Phdr segment;

	elf->bytes = bytes;
	elf_version(EV_CURRENT);
	elf->handle = elf_memory((char *)bytes.data, bytes.size);
	if (!gelf_getehdr(elf->handle, &elf->header))
		return error_new("%s is not an ELF file", path);
	if ((elf->header.e_machine != EM_X86_64 && elf->header.e_machine != EM_386) ||
	    elf->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_new("%s is not for x86", path);
	for (int i = 0; gelf_getphdr(elf->handle, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (segment.p_filesz &&
		    (segment.p_offset > bytes.size || segment.p_filesz > bytes.size - segment.p_offset))
			return error_new("%s is cut short", path);
		if ((segment.p_flags & PF_X) && segment.p_memsz && !segment.p_filesz)
			return error_new("%s holds debug information and no code", path);
		g_array_append_val(elf->segments, segment);
	}
	if (elf->segments->len == 0)
		return error_new("%s has no loadable segment", path);

	ssize_t size = dwelf_elf_gnu_build_id(elf->handle, &build_id);

	elf->build_id = (struct bytes){ build_id, MAX(size, 0) };
	return NULL;
}

/* Takes `input`, which may be NULL. */
static struct error *host_elf_new(Input *input, struct bytes bytes, const char *path, HostElf **out)
{
	g_autoptr(HostElf) elf = g_new0(HostElf, 1);

	elf->input = input;
	elf->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));

	struct error *err = host_elf_read(elf, bytes, path);

	if (!err)
		*out = g_steal_pointer(&elf);
	return err;
}

struct error *host_elf_open(const char *path, HostElf **out)
{
	Input *input = NULL;

	return input_open(path, &input) ?: host_elf_new(input, input_bytes(input), path, out);
}

struct error *host_elf_open_vdso(HostElf **out)
{
	const Elf64_Ehdr *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
	size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;

	return host_elf_new(NULL, (struct bytes){ (const uint8_t *)header, size }, "this process's vDSO",
			    out);
}

struct error *host_elf_check(const HostElf *elf, struct bytes build_id)
{
	g_autofree char *wanted = text_hex(build_id);
	g_autofree char *found = text_hex(elf->build_id);

	if (build_id.size == 0 || strcmp(wanted, found) == 0)
		return NULL;
	/* Before Linux 5.10, perf padded a short id with zeros. */
	if (build_id.size == PERF_BUILD_ID_BYTES && *found && g_str_has_prefix(wanted, found) &&
	    !wanted[strlen(found) + strspn(wanted + strlen(found), "0")])
		return NULL;
	return error_new("%s has the build id %s, not %s", input_path(elf->input), *found ? found : "(none)",
			 wanted);
}

static struct error *host_elf_try(const char *path, struct bytes build_id, HostElf **out)
{
	g_autoptr(HostElf) elf = NULL;
	struct error *err = host_elf_open(path, &elf) ?: host_elf_check(elf, build_id);

	if (!err)
		*out = g_steal_pointer(&elf);
	return err;
}

static bool cache_find(const char *folder, struct bytes build_id, HostElf **out)
{
	static const char *const leaves[] = { "/elf", "/vdso", "" };
	g_autofree char *hex = text_hex(build_id);

	for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++) {
		g_autofree char *path =
			g_strdup_printf("%s/.build-id/%.2s/%s%s", folder, hex, hex + 2, leaves[i]);
		struct error *err = host_elf_try(path, build_id, out);

		if (!err)
			return true;
		error_free(err);
	}
	return false;
}

struct error *host_elf_find(const struct import *import, const char *path, struct bytes build_id,
			    HostElf **out)
{
	if (import->buildid_dir && build_id.size && cache_find(import->buildid_dir, build_id, out))
		return NULL;

	/* Without "..", the path stays under the sysroot. */
	g_autofree char *absolute = g_canonicalize_filename(path, "/");
	g_autofree char *rooted = g_build_filename(import->sysroot ?: "/", absolute, NULL);

	return host_elf_try(rooted, build_id, out);
}

void host_elf_free(HostElf *elf)
{
	if (!elf)
		return;
	elf_end(elf->handle);
	input_free(elf->input);
	g_array_unref(elf->segments);
	g_free(elf);
}

struct bytes host_elf_bytes(const HostElf *elf)
{
	return elf->bytes;
}

struct bytes host_elf_build_id(const HostElf *elf)
{
	return elf->build_id;
}

const char *host_elf_triple(const HostElf *elf)
{
	return elf->header.e_machine == EM_386 ? "i386-unknown-linux-gnu" : "x86_64-unknown-linux-gnu";
}

const GArray *host_elf_segments(const HostElf *elf)
{
	return elf->segments;
}

uint64_t host_elf_base(const HostElf *elf)
{
	return g_array_index(elf->segments, GElf_Phdr, 0).p_vaddr;
}

uint64_t host_elf_symbol(const HostElf *elf, const char *name)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
			if (g_strcmp0(elf_strptr(elf->handle, header.sh_link, symbol.st_name), name) == 0)
				return symbol.st_value;
	}
	return 0;
}

uint64_t host_elf_add(const HostElf *elf, struct import *import, const char *name)
{
	struct image_record image = {
		.id = ++import->image_count,
		.kind = IMAGE_ELF,
		.content = draft_add_content(import->draft, elf->bytes),
		.build_id = elf->build_id,
		.path = name,
	};

	draft_add_state(import->draft, &(struct record){ .kind = RECORD_IMAGE, .image = image });
	return image.id;
}

void host_elf_map(const HostElf *elf, Draft *draft, uint64_t image, int32_t pid, uint64_t base)
{
	for (size_t i = 0; i < elf->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(elf->segments, GElf_Phdr, i);
		struct map_record map = { ip_is_kernel(base) ? PID_KERNEL : pid,
					  segment->p_vaddr - host_elf_base(elf) + base, segment->p_filesz,
					  segment->p_offset, image };

		if (segment->p_flags & PF_X)
			draft_add_state(draft, &(struct record){ .kind = RECORD_MAP, .map = map });
	}
}
