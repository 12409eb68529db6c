#include "decoder/formats/import/perf_kernel.h"

#include "bundle/search.h"
#include "decoder/formats/import/host_elf.h"
#include "decoder/formats/kallsyms.h"

#define PATCHES_MAX_BYTES (256U << 20)

struct patch {
	uint64_t tsc, address;
	size_t offset; /* of its old bytes, which the new ones follow */
	uint16_t old_bytes, new_bytes;
};

struct PerfKernel {
	GArray *patches;
	GByteArray *bytes;
};

PerfKernel *perf_kernel_new(void)
{
	PerfKernel *kernel = g_new(PerfKernel, 1);

	*kernel = (PerfKernel){ g_array_new(FALSE, FALSE, sizeof(struct patch)), g_byte_array_new() };
	return kernel;
}

void perf_kernel_free(PerfKernel *kernel)
{
	if (!kernel)
		return;
	g_array_unref(kernel->patches);
	g_byte_array_unref(kernel->bytes);
	g_free(kernel);
}

struct error *perf_kernel_take_patch(PerfKernel *kernel, const struct perf_event *event)
{
	struct reader r = reader_over(event->body, "kernel patch record");
	struct patch patch = { .tsc = event->tsc, .address = reader_le64(&r), .offset = kernel->bytes->len };

	patch.old_bytes = reader_le16(&r);
	patch.new_bytes = reader_le16(&r);

	struct bytes bytes = reader_bytes(&r, patch.old_bytes + patch.new_bytes);

	if (kernel->bytes->len + sizeof(patch) * kernel->patches->len > PATCHES_MAX_BYTES)
		return error_new("it is above the limit of %u MiB of kernel patches",
				 PATCHES_MAX_BYTES >> 20);
	if (bytes.size) {
		g_byte_array_append(kernel->bytes, bytes.data, bytes.size);
		g_array_append_val(kernel->patches, patch);
	}
	return reader_finish(&r);
}

static int patch_compare(const void *a, const void *b)
{
	return COMPARE(((const struct patch *)a)->tsc, ((const struct patch *)b)->tsc);
}

static void add_code(Draft *draft, uint64_t tsc, uint64_t address, struct bytes bytes)
{
	if (bytes.size)
		draft_add_state(draft, &(struct record){ .kind = RECORD_CODE,
							 .tsc = tsc,
							 .code = { PID_KERNEL, address, "", bytes } });
}

/* Whenever the copy was made, undoing the patches from the last to the first gives the code at the start. */
static void write_patches(PerfKernel *kernel, Draft *draft)
{
	g_array_sort(kernel->patches, patch_compare);

	const struct patch *patches = (const struct patch *)kernel->patches->data;
	const uint8_t *bytes = kernel->bytes->data;

	for (size_t i = kernel->patches->len; i-- > 0;)
		add_code(draft, 0, patches[i].address,
			 (struct bytes){ bytes + patches[i].offset, patches[i].old_bytes });
	for (size_t i = 0; i < kernel->patches->len; i++)
		add_code(draft, patches[i].tsc, patches[i].address,
			 (struct bytes){ bytes + patches[i].offset + patches[i].old_bytes,
					 patches[i].new_bytes });
}

static void write_text(const HostElf *kcore, struct bytes kallsyms, struct import *import)
{
	uint64_t text_address = kallsyms_address(kallsyms, "_stext");
	struct content_id symbols = draft_add_content(import->draft, kallsyms);

	for (size_t i = 0; i < host_elf_segments(kcore)->len; i++) {
		const GElf_Phdr *segment = &g_array_index(host_elf_segments(kcore), GElf_Phdr, i);
		struct bytes text = { host_elf_bytes(kcore).data + segment->p_offset, segment->p_filesz };
		struct image_record image = {
			.id = ++import->image_count,
			.kind = IMAGE_MEMORY,
			.content = draft_add_content(import->draft, text),
			.symbols = symbols,
			.path = text_address - segment->p_vaddr < text.size ? "[kernel]" : "[modules]",
		};
		struct map_record map = { PID_KERNEL, segment->p_vaddr, text.size, 0, image.id };

		draft_add_state(import->draft, &(struct record){ .kind = RECORD_IMAGE, .image = image });
		draft_add_state(import->draft, &(struct record){ .kind = RECORD_MAP, .map = map });
	}
}

struct error *perf_kernel_write(PerfKernel *kernel, const char *kcore_dir, struct import *import)
{
	g_autofree char *kcore_path = g_build_filename(kcore_dir, "kcore", NULL);
	g_autofree char *kallsyms_path = g_build_filename(kcore_dir, "kallsyms", NULL);
	g_autoptr(HostElf) kcore = NULL;
	g_autoptr(Input) kallsyms = NULL;
	struct error *err = host_elf_open(kcore_path, &kcore) ?: input_open(kallsyms_path, &kallsyms);

	if (err)
		return err;
	draft_manifest(import->draft)->stack_switch_ip =
		kallsyms_address(input_bytes(kallsyms), "__switch_to_asm");
	write_text(kcore, input_bytes(kallsyms), import);
	write_patches(kernel, import->draft);
	return NULL;
}
