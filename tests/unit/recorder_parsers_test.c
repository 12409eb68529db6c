/* What the recorder reads from tenants, operators and the kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <gelf.h>

#include "bundle/aux_record.h"
#include "recorder/address_space.h"
#include "recorder/descriptor.h"
#include "recorder/elf_file.h"
#include "recorder/event.h"
#include "recorder/jitdump.h"
#include "recorder/kallsyms.h"
#include "recorder/options.h"
#include "recorder/unlisted_code.h"

static void record_print(void *context, const struct record *record)
{
	if (record->kind == RECORD_MAP)
		g_string_append_printf(context, "map %lu+%lu of %lu at %lu; ", record->map.start,
				       record->map.size_bytes, record->map.image, record->map.offset);
	else
		g_string_append_printf(context, "%s %lu=%.*s; ", record->code.name, record->code.start,
				       (int)record->code.bytes.size, record->code.bytes.data);
}

static void append_words(GByteArray *file, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		g_byte_array_append(file, to_le64(words[i]).bytes, sizeof(le64));
}

static void append_load(GByteArray *file, uint64_t address, const char *name, const char *code)
{
	uint64_t size = 56 + strlen(name) + 1 + strlen(code);

	append_words(file, (uint64_t[]){ size << 32, 77, 0, address, address, strlen(code), 0 }, 7);
	g_byte_array_append(file, (const uint8_t *)name, strlen(name) + 1);
	g_byte_array_append(file, (const uint8_t *)code, strlen(code));
}

static GByteArray *jitdump_file(void)
{
	GByteArray *file = g_byte_array_new();

	append_words(file, (uint64_t[]){ 0x14a695444, 40, 0, 0, 0 }, 5);
	append_load(file, 100, "f", "abc");
	append_words(file, (uint64_t[]){ 24ULL << 32 | 4, 0, 0 }, 3);
	append_load(file, UINT64_MAX - 1, "wraps", "abc");
	append_load(file, 200, "", "de");
	return file;
}

static struct error *jitdump_follow(struct jitdump *dump, const GByteArray *file, size_t size, GString *seen)
{
	struct error *err = NULL;

	for (uint64_t offset = UINT64_MAX; !err && offset != dump->offset && dump->offset < size;) {
		offset = dump->offset;
		err = jitdump_parse(dump, (struct bytes){ file->data + offset, size - offset },
				    (struct record_sink){ record_print, seen });
	}
	return err;
}

static void a_jitdump_read_while_it_is_written_gives_each_load_once(void **)
{
	g_autoptr(GByteArray) file = jitdump_file();
	g_autoptr(GString) seen = g_string_new(NULL);
	struct jitdump dump = {};

	for (size_t size = 0; size <= file->len; size++)
		assert_null(jitdump_follow(&dump, file, size, seen));
	assert_string_equal(seen->str, "f 100=abc; [jit] 200=de; ");
}

static void a_jitdump_record_without_a_size_is_refused(void **)
{
	g_autoptr(GByteArray) file = jitdump_file();
	g_autoptr(GString) seen = g_string_new(NULL);

	append_words(file, (uint64_t[]){ 0, 0 }, 2);

	struct error *err = jitdump_follow(&(struct jitdump){}, file, file->len, seen);

	assert_non_null(err);
	assert_string_equal(err->message, "a record has the impossible size 0");
	error_free(err);
}

static void a_checkpoint_holds_only_what_is_still_there(void **)
{
	g_autoptr(GString) seen = g_string_new(NULL);
	AddressSpace *space = address_space_new();

	address_space_map(space, &(struct map_record){ 0, 100, 100, 0, 1 }, false);
	address_space_add_code(space, &(struct code_record){ 0, 118, "f", bytes_of_text("abcdef") });
	address_space_add_code(space, &(struct code_record){ 0, 118, "", bytes_of_text("X") });
	address_space_map(space, &(struct map_record){ 0, 120, 2, 7, 2 }, false);
	address_space_map(space, &(struct map_record){ 0, 122, 8, 0, 3 }, true);
	address_space_replay(space, 0, 0, (struct record_sink){ record_print, seen });
	address_space_free(space);
	assert_string_equal(seen->str, "map 100+20 of 1 at 0; map 120+2 of 2 at 7; map 122+8 of 3 at 0; "
				       "map 130+70 of 1 at 30; f 118=ab; f 122=ef;  118=X; ");
}

static void kallsyms_gives_the_kernel_modules_and_generated_code(void **)
{
	g_autoptr(GString) seen = g_string_new(NULL);
	struct kallsyms kallsyms = kallsyms_parse(bytes_of_text("0000000000001000 A cpu_debug_store\n"
								"ffffffff81000000 T _stext\n"
								"ffffffff81000100 T __switch_to_asm\n"
								"ffffffff81e00000 T _etext\n"
								"ffffffffc0002000 r table\t[fs]\n"
								"ffffffffc0001080 t second\t[fs]\n"
								"ffffffffc0001000 T first\t[fs]\n"
								"ffffffffc0000800 t bpf_prog_0_x\t[bpf]\n"));

	for (size_t i = 0; i < kallsyms.regions->len; i++) {
		const struct kernel_region *region =
			&g_array_index(kallsyms.regions, struct kernel_region, i);

		g_string_append_printf(seen, "%s %x-%x; ", region->name, (uint32_t)region->start,
				       (uint32_t)region->end);
	}
	assert_string_equal(
		seen->str,
		"[kernel] 81000000-81e00000; bpf_prog_0_x c0000800-c0001000; [fs] c0001000-c0002000; ");
	assert_int_equal(kallsyms.stack_switch_ip, 0xffffffff81000100);
	kallsyms_clear(&kallsyms);
}

static void hidden_addresses_give_no_code(void **)
{
	struct kallsyms kallsyms =
		kallsyms_parse(bytes_of_text("0000000000000000 T _stext\n0000000000000000 T _etext\n"));

	assert_int_equal(kallsyms.regions->len, 0);
	kallsyms_clear(&kallsyms);
}

static size_t debug_sections(Elf *elf)
{
	size_t names, count = 0;
	GElf_Shdr header;

	assert_int_equal(elf_getshdrstrndx(elf, &names), 0);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		count += g_str_has_prefix(elf_strptr(elf, names, gelf_getshdr(section, &header)->sh_name),
					  ".debug_");
	return count;
}

static void a_file_without_its_debug_ranges_keeps_its_code_and_names(void **)
{
	AUTO_FD fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	g_autoptr(Elf) whole = elf_file_open(fd);
	g_autoptr(GArray) ranges = elf_debug_ranges(whole);
	g_autofree char *copy = NULL;
	uint64_t before, after;
	gsize size;

	if (!debug_sections(whole))
		skip();
	assert_true(g_file_get_contents("/proc/self/exe", &copy, &size, NULL));
	for (size_t i = 0; i < ranges->len; i++)
		memset(copy + g_array_index(ranges, struct file_range, i).offset, 0,
		       g_array_index(ranges, struct file_range, i).size_bytes);

	g_autoptr(Elf) lean = elf_memory(copy, size);

	assert_int_equal(debug_sections(lean), 0);
	assert_null(elf_function_offset(whole, "debug_sections", &before)
			    ?: elf_function_offset(lean, "main", &after));
	assert_memory_equal(copy + before, debug_sections, 16);
	assert_int_equal(elf_build_id(lean).size, 20);
}

static void thunk_pages_are_found_from_the_branches_to_them(void **)
{
	static const uint8_t code[] = {
		0xe8, 0x1b, 0x10, 0x00, 0x3f, /* call 0xffffffffc0001020 */
		0xe8, 0x19, 0x10, 0x00, 0x3f, /* call 0xffffffffc0001023 */
		0xe8, 0xf1, 0x1f, 0x00, 0x3f, /* call 0xffffffffc0002000 */
		0xe9, 0x0c, 0x30, 0x00, 0x3f, /* jmp 0xffffffffc0003020 */
	};
	g_autoptr(GArray) pages = thunk_pages_guess((struct bytes){ code, sizeof(code) }, 0xffffffff81000000);
	uint8_t page[THUNK_PAGE_BYTES];

	assert_int_equal(pages->len, 2);
	assert_memory_equal(pages->data, ((uint64_t[]){ 0xffffffffc0001000, 0xffffffffc0003000 }), 16);
	memset(page, 0xcc, sizeof(page));
	assert_false(is_thunk_page((struct bytes){ page, sizeof(page) }));
	memcpy(page + 32, (uint8_t[]){ 0x41, 0xff, 0xe3 }, 3); /* jmp *%r11 */
	assert_true(is_thunk_page((struct bytes){ page, sizeof(page) }));
}

static uint64_t after_ns_with(const char *flags)
{
	g_autofree char *line = g_strconcat("run ", flags, NULL);
	g_auto(GStrv) argv = g_strsplit(line, " ", 0);
	g_autoptr(Options) options = options_new();

	assert_null(options_parse(options, COMMAND_RUN, NULL, NULL, (int)g_strv_length(argv), argv));
	return options->after_ns;
}

static void overwriting_waits_after_a_trigger_only_if_asked(void **)
{
	assert_int_equal(after_ns_with("--user"), 100000000);
	assert_int_equal(after_ns_with("--overwrite"), 0);
	assert_int_equal(after_ns_with("--after 5ms --overwrite"), 5000000);
}

/* Offsets, sizes and flags like those that a reader finds after a stall. */
static void a_short_record_after_a_truncation_is_a_loss_too(void **)
{
	static const uint64_t records[][3] = { { 0x80c0, 0x2000, 0 },
					       { 0xa0c0, 0x1f40, PERF_AUX_FLAG_TRUNCATED },
					       { 0xc000, 0xf0, 0 },
					       { 0xc0f0, 0x2000, 0 },
					       { 0xe0f0, 0xa70, 0 } };
	struct aux_record record = {};

	for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
		record = aux_record_read((struct bytes){ (const uint8_t *)records[i], sizeof(records[i]) },
					 &record);
		assert_int_equal(record.ends_in_loss, i == 1 || i == 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_jitdump_read_while_it_is_written_gives_each_load_once),
		cmocka_unit_test(a_jitdump_record_without_a_size_is_refused),
		cmocka_unit_test(a_checkpoint_holds_only_what_is_still_there),
		cmocka_unit_test(kallsyms_gives_the_kernel_modules_and_generated_code),
		cmocka_unit_test(a_short_record_after_a_truncation_is_a_loss_too),
		cmocka_unit_test(hidden_addresses_give_no_code),
		cmocka_unit_test(a_file_without_its_debug_ranges_keeps_its_code_and_names),
		cmocka_unit_test(overwriting_waits_after_a_trigger_only_if_asked),
		cmocka_unit_test(thunk_pages_are_found_from_the_branches_to_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
