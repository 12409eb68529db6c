#include "decoder/code/space.h"
#include "decoder/formats/import/bare_pt.h"
#include "decoder/formats/import/host_elf.h"

#define RAW_TID 1

static struct error *add_elf(struct import *import, const struct raw_code *code)
{
	Manifest *manifest = draft_manifest(import->draft);
	g_autoptr(HostElf) elf = NULL;
	struct error *err = host_elf_open(code->path, &elf);

	if (err)
		return err;

	uint64_t base = code->has_address ? code->address : host_elf_base(elf);

	if (import->image_count == 0)
		manifest_set(&manifest->triple, host_elf_triple(elf));
	host_elf_map(elf, import->draft, host_elf_add(elf, import, code->path), RAW_TID, base);
	return NULL;
}

static struct error *add_memory(struct import *import, const struct raw_code *code)
{
	g_autoptr(Input) input = NULL;
	struct error *err = input_open_stream(code->path, &input);

	if (err)
		return err;

	struct image_record image = { .id = ++import->image_count,
				      .kind = IMAGE_MEMORY,
				      .content = draft_add_content(import->draft, input_bytes(input)),
				      .path = code->path };
	struct map_record map = { ip_is_kernel(code->address) ? PID_KERNEL : RAW_TID, code->address,
				  input_bytes(input).size, 0, image.id };

	draft_add_state(import->draft, &(struct record){ .kind = RECORD_IMAGE, .image = image });
	draft_add_state(import->draft, &(struct record){ .kind = RECORD_MAP, .map = map });
	return NULL;
}

struct error *import_raw(struct import *import, const char *path, const struct raw_code *code,
			 size_t code_count)
{
	Manifest *manifest = draft_manifest(import->draft);
	g_autoptr(Input) input = NULL;
	struct error *err = input_open_stream(path, &input) ?: bare_pt_add(import, 0, input);

	import_assume_clock(import);
	manifest_set(&manifest->source, "bare PT");
	bare_pt_assign(import, 0, RAW_TID, RAW_TID);
	draft_add_state(import->draft,
			&(struct record){ .kind = RECORD_TASK, .task = { RAW_TID, RAW_TID, .comm = "raw" } });
	for (size_t i = 0; !err && i < code_count; i++)
		err = (code[i].is_elf ? add_elf : add_memory)(import, &code[i]);
	return err;
}
