#include "recorder/kcore.h"

#include <fcntl.h>
#include <gelf.h>

#include "bundle/file.h"
#include "recorder/descriptor.h"
#include "recorder/elf_file.h"

struct Kcore {
	int fd;
	Elf *elf;
};

struct error *kcore_open(Kcore **out)
{
	g_autoptr(Kcore) kcore = g_new0(Kcore, 1);

	kcore->fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);

	struct error *err =
		kcore->fd < 0 ? error_errno(errno, "cannot read the kernel's code from /proc/kcore") : NULL;

	kcore->elf = err ? NULL : elf_file_open(kcore->fd);
	if (!err && !kcore->elf)
		err = error_new("cannot read the kernel's code: /proc/kcore is masked");
	if (!err)
		*out = g_steal_pointer(&kcore);
	return error_remedy(err,
			    "record with --user; or grant CAP_SYS_RAWIO, on a kernel with CONFIG_PROC_KCORE");
}

void kcore_free(Kcore *kcore)
{
	if (!kcore)
		return;
	elf_end(kcore->elf);
	fd_clear(&kcore->fd);
	g_free(kcore);
}

GBytes *kcore_read(Kcore *kcore, uint64_t address, size_t size)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(kcore->elf, i, &segment); i++) {
		uint64_t offset = address - segment.p_vaddr;

		if (segment.p_type != PT_LOAD || offset >= segment.p_filesz)
			continue;
		size = MIN(size, segment.p_filesz - offset);

		g_autofree uint8_t *copy = g_malloc(size);
		struct error *err = file_read_at(kcore->fd, segment.p_offset + offset, size, copy);

		if (!err)
			return g_bytes_new_take(g_steal_pointer(&copy), size);
		error_free(err);
	}
	return NULL;
}
