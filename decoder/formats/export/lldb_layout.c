#include "decoder/formats/export/lldb_layout.h"

#include "bundle/search.h"
#include "decoder/code/names/elf_file.h"

static int module_compare(const void *a, const void *b, [[maybe_unused]] void *context)
{
	return COMPARE(((const struct lldb_module *)a)->start, ((const struct lldb_module *)b)->start);
}

struct lldb_layout *lldb_layout_new(const struct process *process)
{
	struct lldb_layout layout = { process,
				      g_tree_new_full(module_compare, NULL, g_free, NULL),
				      g_hash_table_new(NULL, NULL),
				      g_hash_table_new(NULL, NULL),
				      0,
				      0 };

	return g_memdup2(&layout, sizeof(layout));
}

void lldb_layout_free(struct lldb_layout *layout)
{
	g_tree_unref(layout->modules);
	g_hash_table_unref(layout->module_by_file);
	g_hash_table_unref(layout->placements);
	g_free(layout);
}

/* All of the ELF file, placed so that the mapping lies where it did. Returns false if it is no such file. */
static bool whole_file(const struct mapping *mapping, struct lldb_module *out)
{
	g_autoptr(ElfFile) file =
		mapping->image->kind == IMAGE_ELF ? elf_file_over(mapping->image->content) : NULL;
	uint64_t from = mapping->start - mapping->bias, to = mapping->end - mapping->bias;
	uint64_t low = UINT64_MAX, high = 0, load_bias = 0;
	bool found = false;
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		low = MIN(low, segment.p_vaddr);
		high = MAX(high, segment.p_vaddr + segment.p_filesz);
		if (!found && (segment.p_flags & PF_X) && segment.p_offset < to &&
		    from < segment.p_offset + segment.p_filesz) {
			load_bias = mapping->bias + segment.p_offset - segment.p_vaddr;
			found = true;
		}
	}
	*out = (struct lldb_module){ .start = load_bias + low, .end = load_bias + high, .mapping = *mapping };
	return found;
}

static struct lldb_module bare_range(const struct mapping *mapping, Folder *folder)
{
	uint64_t offset = mapping->start - mapping->bias;

	return (struct lldb_module){ folder_add_wrapped(folder, mapping->image, offset,
							mapping->end - mapping->start, mapping->start),
				     mapping->start, mapping->end, *mapping };
}

static const struct lldb_module *rival_of(const struct lldb_layout *layout, const struct lldb_module *module)
{
	GTreeNode *after = g_tree_lower_bound(layout->modules, &(struct lldb_module){ .start = module->end });
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(layout->modules);
	const struct lldb_module *before = node ? g_tree_node_key(node) : NULL;

	return before && before->end > module->start
		       ? before
		       : g_hash_table_lookup(layout->module_by_file, module->file);
}

static bool is_still_mapped(const struct lldb_layout *layout, const struct lldb_module *module, uint64_t tsc)
{
	struct mapping now = space_find(layout->process->space, module->mapping.start, tsc);

	return now.image == module->mapping.image && now.bias == module->mapping.bias;
}

bool lldb_layout_add(struct lldb_layout *layout, Folder *folder, const struct placement *placement,
		     uint64_t tsc)
{
	const struct mapping *mapping = &placement->mapping;
	struct lldb_module module;

	if (g_hash_table_contains(layout->placements, placement))
		return true;
	if (whole_file(mapping, &module))
		module.file = folder_add_file(folder, mapping->image);
	else
		module = bare_range(mapping, folder);

	const struct lldb_module *rival = rival_of(layout, &module);

	/* LLDB loads a file once per process, so a second copy that is mapped beside it goes without names.
	 */
	if (rival && rival->start != module.start && is_still_mapped(layout, rival, tsc)) {
		module = bare_range(mapping, folder);
		rival = rival_of(layout, &module);
	}
	if (rival && (rival->file != module.file || rival->start != module.start))
		return false;
	if (!rival) {
		struct lldb_module *kept = g_memdup2(&module, sizeof(module));

		g_tree_insert(layout->modules, kept, kept);
		g_hash_table_insert(layout->module_by_file, (char *)kept->file, kept);
	}
	g_hash_table_add(layout->placements, (void *)placement);
	return true;
}
